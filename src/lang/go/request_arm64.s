#include "textflag.h"

TEXT ·perfgateRequest(SB), NOSPLIT, $0-8
	MOVD words+0(FP), R4
	// ror x12 by 3, 13, 51 and 61; orr x10, x10, x10
	WORD $0x93cc0d8c
	WORD $0x93cc358c
	WORD $0x93cccd8c
	WORD $0x93ccf58c
	WORD $0xaa0a014a
	RET
