// Preloaded while DHAT runs. It tells DHAT of each allocation that is made while the region is open,
// whichever of the known allocators makes it. Without PERFGATE_OPEN_REGION, the region is the whole run.

#include <stddef.h>

#include "../../lang/harness/request.h"
#include "../next.h"
#include "../wrap.h"

extern char *getenv(const char *);
extern int open(const char *, int, unsigned);
extern int close(int);
extern void *mmap(void *, size_t, int, int, int, long);

enum { AD_HOC_EVENT = 0x44480000, SAMPLES_OUTSIDE = 1000 };

static uint32_t always = 1, never;
static volatile uint32_t *open_region = &never;
static int samples;
// One allocator may be built on another.
static __thread __attribute__((tls_model("initial-exec"))) int depth;

__attribute__((constructor)) static void perfgate_find_region(void) {
  enum { READ_AND_WRITE = 2, READABLE_AND_WRITABLE = 3, SHARED = 1 };
  const char *path = getenv("PERFGATE_OPEN_REGION");
  int file = path ? open(path, READ_AND_WRITE, 0) : -1;
  void *shared = mmap(NULL, sizeof *open_region, READABLE_AND_WRITABLE, SHARED, file, 0);
  open_region = shared != (void *)-1 ? shared : &always;
  close(file);
}

// The reader knows these two by their names. Those outside only show whose allocations can be seen.
__attribute__((noinline)) void perfgate_inside(size_t bytes) { request(AD_HOC_EVENT, (void *)bytes); }
__attribute__((noinline)) void perfgate_outside(void) { request(AD_HOC_EVENT, (void *)1); }

#define NOTED(bytes, call)                                              \
  ({                                                                    \
    if (!depth && *open_region) perfgate_inside(bytes);                 \
    else if (!depth && samples < SAMPLES_OUTSIDE) samples++, perfgate_outside(); \
    depth++;                                                            \
    __typeof__(call) result = call;                                     \
    depth--;                                                            \
    result;                                                             \
  })

void *malloc(size_t bytes) { return NOTED(bytes, NEXT(malloc)(bytes)); }
void *realloc(void *block, size_t bytes) { return NOTED(bytes, NEXT(realloc)(block, bytes)); }
void *memalign(size_t alignment, size_t bytes) { return NOTED(bytes, NEXT(memalign)(alignment, bytes)); }
void *aligned_alloc(size_t alignment, size_t bytes) { return NOTED(bytes, NEXT(aligned_alloc)(alignment, bytes)); }
void *valloc(size_t bytes) { return NOTED(bytes, NEXT(valloc)(bytes)); }
int posix_memalign(void **block, size_t alignment, size_t bytes) { return NOTED(bytes, NEXT(posix_memalign)(block, alignment, bytes)); }

void *calloc(size_t count, size_t bytes) {
  static __typeof__(calloc) *next;
  static int is_looking;
  // An older `dlsym` calls this, and can do without.
  if (!next && is_looking++) return NULL;
  if (!next) next = NEXT(calloc);
  return NOTED(count * bytes, next(count, bytes));
}

// DHAT replaces C++'s `new`, which then does not call `malloc`. An extension's own copy of it cannot be looked up.
#define NEW(name, alignment)                                                                      \
  void *name(size_t bytes, size_t second, size_t third) {                                         \
    __typeof__(name) *own = NEXT(name);                                                           \
    return NOTED(bytes, own ? own(bytes, second, third) : NEXT(memalign)(alignment, bytes));      \
  }
NEW(_Znwm, 16) NEW(_ZnwmRKSt9nothrow_t, 16) NEW(_ZnwmSt11align_val_t, second) NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, second)
NEW(_Znam, 16) NEW(_ZnamRKSt9nothrow_t, 16) NEW(_ZnamSt11align_val_t, second) NEW(_ZnamSt11align_val_tRKSt9nothrow_t, second)

#ifdef CAN_WRAP
#define WRAP(object, name, bytes)              \
  uintptr_t WRAPPER(object, name)(ARGUMENTS) { \
    uintptr_t own = wrapped();                 \
    return NOTED(bytes, PASS_ON(own));         \
  }
#define LIKE_LIBC(object, prefix)                                                  \
  WRAP(object, prefix##malloc, a) WRAP(object, prefix##calloc, a * b) WRAP(object, prefix##realloc, b) \
  WRAP(object, prefix##alignedZualloc, b) WRAP(object, prefix##posixZumemalign, c)
#define JEMALLOC(prefix) LIKE_LIBC(Za, prefix) WRAP(Za, prefix##mallocx, a) WRAP(Za, prefix##rallocx, b)

// One that is linked into the program comes before this library.
LIKE_LIBC(NONE, ) WRAP(NONE, mallocx, a) WRAP(NONE, rallocx, b) WRAP(NONE, ZuZZnwm, a) WRAP(NONE, ZuZZnam, a)
JEMALLOC(ZurjemZu) JEMALLOC(jeZu)
WRAP(Za, miZumalloc, a) WRAP(Za, miZuzalloc, a) WRAP(Za, miZucalloc, a * b) WRAP(Za, miZurealloc, b)
WRAP(Za, miZumallocZualigned, a) WRAP(Za, miZuzallocZualigned, a) WRAP(Za, miZureallocZualigned, b)
WRAP(Za, snZurustZuallocZa, b) WRAP(Za, snZurustZurealloc, d)

// Google Benchmark calls no driver, so its timer opens the region, in its last repetition.
static int rounds, running, timing;
static void follow_timer(int step) {
  const char *repetitions = getenv("BENCHMARK_REPETITIONS");
  *open_region = (timing += step) > 0 && repetitions && rounds >= *repetitions - '0';
}
#define TIMER(name, before, after)         \
  uintptr_t WRAPPER(Za, name)(ARGUMENTS) { \
    uintptr_t own = wrapped();             \
    before, PASS_ON(own), after;           \
    return 0;                              \
  }
TIMER(ZuZZN9benchmark5State16StartKeepRunningEv, (rounds += !running++, depth++), (depth--, follow_timer(1)))
TIMER(ZuZZN9benchmark5State17FinishKeepRunningEv, (follow_timer(-1), depth++), (depth--, running--))
// The two above may call these.
TIMER(ZuZZN9benchmark5State12ResumeTimingEv, (void)0, follow_timer(!depth))
TIMER(ZuZZN9benchmark5State11PauseTimingEv, follow_timer(-!depth), (void)0)
#endif
