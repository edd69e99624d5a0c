// Before version 1.8, Google Benchmark cannot be told how many iterations to run. Under Valgrind,
// this gives each of its states the number in PERFGATE_ITERATIONS.

#include "../../instrument/wrap.h"

#ifdef CAN_WRAP
extern char *getenv(const char *);
extern unsigned long long strtoull(const char *, char **, int);

// The constructors that take the number first.
#define CONSTRUCTOR(name)                                   \
  uintptr_t WRAPPER(Za, name)(ARGUMENTS) {                  \
    uintptr_t own = wrapped();                              \
    const char *wanted = getenv("PERFGATE_ITERATIONS");     \
    if (wanted) b = (uintptr_t)strtoull(wanted, 0, 10);     \
    return PASS_ON(own);                                    \
  }
CONSTRUCTOR(ZuZZN9benchmark5StateC1ElZa)
CONSTRUCTOR(ZuZZN9benchmark5StateC1EmZa)
#endif
