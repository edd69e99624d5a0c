// Callgrind's client requests, without Valgrind's headers.

#include <stdint.h>

enum { ZERO_COUNTS = 0x43540001, TOGGLE_COLLECTION, DUMP_WITH_LABEL, START_INSTRUMENTATION, STOP_INSTRUMENTATION };
// The label of a dump that belongs to no region.
#define OUTSIDE "Metadata: outside"

// Valgrind knows this sequence, which does nothing on a real CPU.
static inline __attribute__((always_inline)) void request(uintptr_t code, const void *argument) {
  volatile uintptr_t words[6] = {code, (uintptr_t)argument, 0, 0, 0, 0};
#if defined(__x86_64__)
  uintptr_t answer = 0;
  __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
                   : "+d"(answer) : "a"(words) : "cc", "memory");
#elif defined(__aarch64__)
  __asm__ volatile("mov x3, xzr; mov x4, %0; ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51;"
                   "ror x12, x12, #61; orr x10, x10, x10"
                   : : "r"(words) : "cc", "memory", "x3", "x4");
#else
  (void)words;
#endif
}
