#include "textflag.h"

TEXT ·perfgateRequest(SB), NOSPLIT, $0-8
	MOVQ words+0(FP), AX
	ROLQ $3, DI
	ROLQ $13, DI
	ROLQ $61, DI
	ROLQ $51, DI
	// xchg %rbx, %rbx
	BYTE $0x48; BYTE $0x87; BYTE $0xdb
	RET
