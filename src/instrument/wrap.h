// Valgrind's way to wrap a function of any program, exported or not, without Valgrind's headers.

#include <stdint.h>

// `object` and `name` are globs, in which `Za` is a star and `Zu` an underscore. NONE is a program.
#define WRAPPER(object, name) _vgw00000ZZ_##object##_##name

enum { MOST_ARGUMENTS = 8 };

#if defined(__x86_64__)
#define CAN_WRAP 1
#define PREAMBLE "rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi;"

// For the start of a wrapper, before any other is entered.
static inline __attribute__((always_inline)) uintptr_t wrapped(void) {
  uintptr_t address;
  __asm__ volatile(PREAMBLE "xchgq %%rcx, %%rcx" : "=a"(address) : : "cc", "memory");
  return address;
}

// Calls the function itself, and not its wrapper again. With a frame pointer, a stack can be read past this.
static __attribute__((noinline)) uintptr_t perfgate_call_wrapped(uintptr_t address, const uintptr_t *arguments) {
  __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
  register const uintptr_t *list __asm__("r12") = arguments;
  __asm__ volatile("movq %%rsp, %%rbx; subq $128, %%rsp; andq $-16, %%rsp; pushq 56(%1); pushq 48(%1);"
                   "movq 40(%1), %%r9; movq 32(%1), %%r8; movq 24(%1), %%rcx; movq 16(%1), %%rdx;"
                   "movq 8(%1), %%rsi; movq (%1), %%rdi;" PREAMBLE "xchgq %%rdx, %%rdx; movq %%rbx, %%rsp"
                   : "+a"(address) : "r"(list)
                   : "cc", "memory", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
  return address;
}
#endif

#define ARGUMENTS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g, uintptr_t h
#define PASS_ON(address) perfgate_call_wrapped(address, (uintptr_t[MOST_ARGUMENTS]){a, b, c, d, e, f, g, h})
