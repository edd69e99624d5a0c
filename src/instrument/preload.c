// Preloaded into every measured process. It makes randomness follow PERFGATE_SEED and shifts
// the heap by PERFGATE_LAYOUT, so that a draw means the same thing on both sides.
//
// It includes no libc header that declares what it replaces: those declarations differ between
// libcs and between versions.

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "next.h"

typedef struct File File;
extern char *getenv(const char *);
extern char *strstr(const char *, const char *);
extern int usleep(unsigned);
extern int waitid(int, unsigned, void *, int);
extern int *__errno_location(void);
extern void *malloc(size_t);
extern void *mmap(void *, size_t, int, int, int, long);
extern int fileno(File *);
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *) __attribute__((weak));

long syscall(long number, ...);

enum { UNKNOWN, UNSEEDED, SEEDED };
static int mode;
static uint64_t state;

static uint64_t number_in(const char *text) {
  uint64_t value = 0;
  while (*text >= '0' && *text <= '9') value = value * 10 + (uint64_t)(*text++ - '0');
  return value;
}

static uint64_t mix(uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9u;
  value = (value ^ (value >> 27)) * 0x94d049bb133111ebu;
  return value ^ (value >> 31);
}

// Lazy, because other libraries' constructors may run before ours.
static int seeded(void) {
  if (mode == UNKNOWN) {
    const char *seed = getenv("PERFGATE_SEED");
    if (seed) state = mix(number_in(seed));
    mode = seed ? SEEDED : UNSEEDED;
  }
  return mode == SEEDED;
}

__attribute__((noinline)) void perfgate_seeded_bytes(void *buffer, size_t length) {
  volatile unsigned char *bytes = buffer;
  uint64_t word = 0;
  for (size_t index = 0; index < length; index++, word >>= 8) {
    if (index % 8 == 0) word = mix(__atomic_add_fetch(&state, 0x9e3779b97f4a7c15u, __ATOMIC_RELAXED));
    bytes[index] = (unsigned char)word;
  }
}

// Callgrind writes out its counts on entering this, as it does for libc's fork and exec.
__attribute__((noinline)) void perfgate_process_boundary(void) { __asm__ volatile("" ::: "memory"); }

// Forked workers must not all draw the same "unique" ids.
static void advance_parent(void) { state = mix(state + 1); }
static void advance_child(void) { state = mix(state + 2); }

// The driver's own forks must not make one benchmark's randomness depend on those before it.
extern int fork(void);
__attribute__((visibility("hidden"))) int perfgate_fork_with_same_seed(void) {
  uint64_t before = state;
  int child = fork();
  state = before;
  return child;
}

__attribute__((constructor)) static void perfgate_start(void) {
  if (seeded() && __register_atfork) __register_atfork(NULL, advance_parent, advance_child, NULL);
  const char *layout = getenv("PERFGATE_LAYOUT");
  if (!layout) return;
  uint64_t bits = mix(number_in(layout));
  // Past malloc's small-size caches and under its mmap threshold, so every draw takes one path.
  void *volatile padding = malloc(2048 + 16 * (bits % 2048));
  (void)padding;
  enum { NO_ACCESS = 0, PRIVATE_ANONYMOUS = 0x22 };
  mmap(NULL, 4096 * (1 + (bits >> 32) % 64), NO_ACCESS, PRIVATE_ANONYMOUS, -1, 0);
}

long getrandom(void *buffer, size_t length, unsigned flags) {
  if (!seeded() || !buffer) return NEXT(syscall)(SYS_getrandom, buffer, length, flags);
  perfgate_seeded_bytes(buffer, length);
  return (long)length;
}

int getentropy(void *buffer, size_t length) {
  if (!seeded() || length > 256) return NEXT(getentropy)(buffer, length);
  perfgate_seeded_bytes(buffer, length);
  return 0;
}

void arc4random_buf(void *buffer, size_t length) { getrandom(buffer, length, 0); }

uint32_t arc4random(void) {
  uint32_t value;
  getrandom(&value, sizeof value, 0);
  return value;
}

uint32_t arc4random_uniform(uint32_t bound) { return (uint32_t)(((uint64_t)arc4random() * bound) >> 32); }

long syscall(long number, ...) {
  va_list list;
  long arguments[6];
  va_start(list, number);
  for (int index = 0; index < 6; index++) arguments[index] = va_arg(list, long);
  va_end(list);
  switch (number) {
    case SYS_getrandom:
      if (seeded() && arguments[0]) return getrandom((void *)arguments[0], (size_t)arguments[1], 0);
      break;
#ifdef SYS_fork
    case SYS_fork:
#endif
    case SYS_clone:
    case SYS_execve:
    case SYS_execveat:
      perfgate_process_boundary();
  }
  return NEXT(syscall)(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
}

int clone(int (*start)(void *), void *stack, int flags, void *argument, void *parent, void *tls, void *child) {
  perfgate_process_boundary();
  return NEXT(clone)(start, stack, flags, argument, parent, tls, child);
}

// Valgrind writes no counts for a process that SIGKILL ends. So that first gets a signal which ends it
// too, and which no program expects.
int kill(int process, int signal) {
  enum { KILL = 9, POWER_FAILURE = 30, BY_PROCESS = 1, HAS_EXITED = 0x1000005, TRIES = 400 };
  const char *loaded = getenv("LD_PRELOAD");
  int is_simulated = loaded && strstr(loaded, "vgpreload");
  if (signal != KILL || process <= 0 || !is_simulated) return NEXT(kill)(process, signal);
  if (NEXT(kill)(process, POWER_FAILURE)) return -1;
  int error = *__errno_location();
  for (int tries = 0; tries < TRIES; tries++) {
    // A `siginfo_t`, which starts with SIGCHLD once a child has ended. This does not reap it.
    long ended[16] = {0};
    int is_child = !waitid(BY_PROCESS, (unsigned)process, ended, HAS_EXITED);
    if (is_child ? ended[0] != 0 : NEXT(kill)(process, 0) != 0) break;
    usleep(50000);
  }
  NEXT(kill)(process, KILL);
  *__errno_location() = error;
  return 0;
}

// Google Benchmark would turn address randomisation off and start itself again, after which every
// timing would be of one layout. It carries on if it is refused, as it is in many containers.
int personality(unsigned long wanted) {
  int is_query = (unsigned)wanted == 0xffffffff;
  if (!is_query && getenv("PERFGATE_KEEP_PERSONALITY")) return -1;
  return (int)NEXT(syscall)(SYS_personality, wanted);
}

// The random devices are really opened, so that fstat and poll still work; only reads differ.
enum { TRACKED_DESCRIPTORS = 1024 };
static unsigned char opened_as_random[TRACKED_DESCRIPTORS];
static int any_opened_as_random;

static int equal(const char *one, const char *other) {
  while (*one && *one == *other) one++, other++;
  return *one == *other;
}

static int note_opened(int descriptor, const char *path) {
  if (descriptor >= 0 && descriptor < TRACKED_DESCRIPTORS) {
    int random = path && (equal(path, "/dev/urandom") || equal(path, "/dev/random")) && seeded();
    opened_as_random[descriptor] = (unsigned char)random;
    any_opened_as_random |= random;
  }
  return descriptor;
}

// The number may have been closed and reused since, so ask the kernel. Only a random device
// knows this request.
static int is_random(int descriptor) {
  enum { RNDGETENTCNT = (int)0x80045200 };
  int entropy;
  if (descriptor < 0 || descriptor >= TRACKED_DESCRIPTORS || !opened_as_random[descriptor]) return 0;
  return opened_as_random[descriptor] = NEXT(syscall)(SYS_ioctl, descriptor, (unsigned)RNDGETENTCNT, &entropy) == 0;
}

#define OPEN(name) \
  int name(const char *path, int flags, unsigned permissions) { return note_opened(NEXT(name)(path, flags, permissions), path); }
#define OPEN_AT(name)                                                         \
  int name(int folder, const char *path, int flags, unsigned permissions) {   \
    return note_opened(NEXT(name)(folder, path, flags, permissions), path);   \
  }
#define FOPEN(name)                                  \
  File *name(const char *path, const char *access) { \
    File *file = NEXT(name)(path, access);           \
    if (file) note_opened(fileno(file), path);       \
    return file;                                     \
  }
#define FREAD(name)                                                                                    \
  size_t name(void *buffer, size_t size, size_t count, File *file) {                                   \
    if (!any_opened_as_random || !is_random(fileno(file))) return NEXT(name)(buffer, size, count, file); \
    perfgate_seeded_bytes(buffer, size * count);                                                       \
    return size ? count : 0;                                                                           \
  }

OPEN(open) OPEN(open64) OPEN(__open_2) OPEN(__open64_2)
OPEN_AT(openat) OPEN_AT(openat64)
FOPEN(fopen) FOPEN(fopen64)
FREAD(fread) FREAD(fread_unlocked)

long read(int descriptor, void *buffer, size_t length) {
  if (!is_random(descriptor)) return NEXT(read)(descriptor, buffer, length);
  perfgate_seeded_bytes(buffer, length);
  return (long)length;
}
