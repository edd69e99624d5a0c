// Runs a harness's benchmarks one at a time, for any language that can call C. The harness offers
// each benchmark to perfgate_drive, and brackets its measured routine with the region calls.
//
// Each benchmark runs in a fork, so one process pays for set-up once and no benchmark sees
// another's heap. The driver allocates nothing, so what is ordered cannot move a count.
//
// PERFGATE_ORDER names a folder. Its `order` file has the task, then "ITERATIONS SECONDS,WARM_UP ID"
// lines, whose WARM_UP is the iterations that a JIT gets before a count. The driver appends what
// happens to its `results` file. Told to stay, it says on the pipe `answers` which benchmark it has
// reached, and then how long each batch took that `questions` asks for. While it counts, the file
// `open-region` holds one more than the place of the benchmark whose region is open, or else zero.

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "request.h"

// Declared by hand, for the reason given in preload.c.
extern char *getenv(const char *);
extern int unsetenv(const char *);
extern char *strchr(const char *, int);
extern char *strrchr(const char *, int);
extern int strncmp(const char *, const char *, size_t);
extern size_t strlen(const char *);
extern unsigned long long strtoull(const char *, char **, int);
extern int snprintf(char *, size_t, const char *, ...);
extern int open(const char *, int, unsigned);
extern long read(int, void *, size_t);
extern long pread(int, void *, size_t, long);
extern long write(int, const void *, size_t);
extern int close(int);
extern int fcntl(int, int, ...);
extern int waitpid(int, int *, int);
extern unsigned alarm(unsigned);
extern int prctl(int, ...);
extern int sched_yield(void);
extern int getpid(void);
extern void *mmap(void *, size_t, int, int, int, long);
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *) __attribute__((weak));
extern void _exit(int);
extern int *__errno_location(void);
extern int perfgate_fork_with_same_seed(void);

enum { LIST = 'l', PACE = 'p', COUNT = 'c', TIME = 't', STAY = 's', DONE = '-' };
enum { INTERRUPTED = 4 };
enum { ID_BYTES = 1024, ORDER_BYTES = 128 << 10 };

// Runs the routine so many times, and returns 0 if all went well.
typedef int (*Routine)(void *context, uint64_t iterations);

static char order[ORDER_BYTES], label[32];
static int counting, open_regions, region_lock;
static volatile uint32_t *open_region;
// The place of the benchmark that this process measures, and whether it is a fork for that alone.
static int place, is_fork, runs_on;
static uint64_t calls_made;
static uint64_t regions, opened_at, closed_at, elapsed, waited_before;
// The kernel's account of this thread, if its wait for a core is to be left out.
static int schedule = -1;
static uint64_t left_out;

// What the harness has said of the routine. With no limit on its calls, `allowed` is 0.
enum { OWN_TIMER = 1, UNTIMED_WORK = 2, DEFERS_WORK = 4, TIMES_SET_UP = 8, COUNTS_FIRST_CALL = 16, HAS_FIGURES = 32 };
static unsigned traits;
static uint64_t allowed, measured_if_few, own_time;

static uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

// No wait that matters fits in a shorter time, so the kernel need not be asked about one.
enum { BRIEF = 50000 };

// The time spent waiting for a core since the last call.
static uint64_t newly_waited(void) {
  char text[96] = {0}, *rest;
  if (pread(schedule, text, sizeof text - 1, 0) <= 0) return 0;
  strtoull(text, &rest, 10);
  uint64_t before = waited_before;
  waited_before = strtoull(rest, NULL, 10);
  return waited_before - before;
}

static void note_first_region(const char *word);

static __attribute__((noinline)) void start_clock(void) {
  if (!closed_at) note_first_region("opened");
  opened_at = now();
  // Asking may itself be interrupted.
  for (int tries = 0; schedule >= 0 && opened_at - closed_at > BRIEF && tries < 3; tries++) {
    closed_at = opened_at;
    newly_waited();
    opened_at = now();
  }
}

static __attribute__((noinline)) void stop_clock(void) {
  int is_first = !closed_at;
  closed_at = now();
  uint64_t span = closed_at - opened_at, waited = schedule >= 0 && span > BRIEF ? newly_waited() : 0;
  if (waited >= span) waited = 0;
  elapsed += span - waited;
  left_out += waited;
  if (is_first) note_first_region("closed");
}

// Several threads may be inside at once; the region lasts from the first start to the last stop.
void perfgate_region_start(void) {
  while (__atomic_exchange_n(&region_lock, 1, __ATOMIC_ACQUIRE)) sched_yield();
  if (open_regions++ == 0) {
    // Zeroing the counts would leave behind what set-up spent in the linker's stubs.
    if (counting) *open_region = (uint32_t)counting, request(DUMP_WITH_LABEL, OUTSIDE);
    else start_clock();
  }
  __atomic_store_n(&region_lock, 0, __ATOMIC_RELEASE);
}

void perfgate_region_stop(void) {
  while (__atomic_exchange_n(&region_lock, 1, __ATOMIC_ACQUIRE)) sched_yield();
  if (--open_regions == 0) {
    if (counting) request(DUMP_WITH_LABEL, label), *open_region = 0;
    else stop_clock();
    regions++;
  }
  __atomic_store_n(&region_lock, 0, __ATOMIC_RELEASE);
}

// For before each benchmark is offered: the calls that it asks for, if it fixes them. Where
// it runs as asked, its routine makes the warm-up calls itself.
void perfgate_calls(uint64_t warm_up, uint64_t measured) {
  enum { FEW = 10 };
  allowed = warm_up + measured;
  measured_if_few = allowed <= FEW ? measured : 0;
  traits &= ~(unsigned)COUNTS_FIRST_CALL;
}

// For after that, if the routine was written to be called once in a process. A later call may find
// its work done, so the first is the one that is counted. More are timed only if it bears them.
void perfgate_counts_first_call(void) { traits |= COUNTS_FIRST_CALL; }

// Whether the routine gets one batch, which is just what its benchmark asks for.
int perfgate_runs_as_asked(void) { return measured_if_few != 0; }

// For after a region of a routine that times itself. This then stands in for the region's time.
void perfgate_own_time(uint64_t nanoseconds) {
  traits |= OWN_TIMER;
  own_time += nanoseconds;
}

// The routine returns work that nothing runs, such as a coroutine.
void perfgate_defers_work(void) { traits |= DEFERS_WORK; }

static int open_own(const char *name, int flags) {
  char path[4200];
  snprintf(path, sizeof path, "%s/%s", getenv("PERFGATE_ORDER"), name);
  return open(path, flags, 0600);
}

#define REPORT(...)                                            \
  do {                                                         \
    enum { WRITE_CREATE_APPEND = 02101 };                      \
    char line[ID_BYTES + 100];                                 \
    int length = snprintf(line, sizeof line, __VA_ARGS__);     \
    int file = open_own("results", WRITE_CREATE_APPEND);       \
    if (write(file, line, (size_t)length) != length) _exit(1); \
    close(file);                                               \
  } while (0)

// The task's letter, or 0 if perfgate did not start this process.
static int task(void) {
  if (!order[0] && getenv("PERFGATE_ORDER")) {
    int file = open_own("order", 0);
    if (read(file, order, sizeof order - 1) <= 0) _exit(1);
    close(file);
  }
  return order[0];
}

// This tells a tracer the routine's code from its set-up's.
static void note_first_region(const char *word) {
  if (task() == TIME) REPORT("%s\n", word);
}

// The digits of an address of the heap or the stack at `text`, which differs in every process.
static size_t address_digits(const char *text) {
  enum { DIGITS = 12 };
  size_t digits = 0;
  while (text[digits] && strchr("0123456789abcdef", text[digits])) digits++;
  return digits == DIGITS && (*text == '5' || *text == '7') ? digits : 0;
}

// An id is one line of bounded length, cut between characters, and without addresses.
static void tidy(const char *id, char *text) {
  size_t length = 0;
  while (id[length] && length < ID_BYTES - 1) {
    text[length] = (unsigned char)id[length] < ' ' ? ' ' : id[length];
    if (++length > 1 && text[length - 2] == '0' && text[length - 1] == 'x') id += address_digits(id + length);
  }
  while (length && ((unsigned char)id[length] & 0xc0) == 0x80) length--;
  text[length] = 0;
}

// The line that orders `id` and is not done yet. Any id matches NULL.
static char *find(const char *id, int *index) {
  *index = 0;
  for (char *line = strchr(order, '\n') + 1; *line; line = strchr(line, '\n') + 1, ++*index) {
    const char *name = strchr(strchr(line, ' ') + 1, ' ') + 1;
    if (*line != DONE && (!id || (!strncmp(name, id, strlen(id)) && name[strlen(id)] == '\n'))) return line;
  }
  return NULL;
}

// A field of /proc/self/stat, numbered as in proc(5).
enum { CHILDREN_FAULTS = 11, THREADS = 20 };
static uint64_t own_status(int number) {
  char stat[1024] = {0};
  int file = open("/proc/self/stat", 0, 0);
  char *field = read(file, stat, sizeof stat - 1) > 0 ? strrchr(stat, ')') : NULL;
  close(file);
  for (int at = 2; field && at < number; at++) field = strchr(field + 1, ' ');
  return field ? strtoull(field, NULL, 10) : UINT64_MAX;
}

// Known after a first batch. A routine that waits behind its own threads or children is really slower.
static int is_sequential(void) {
  return getenv("PERFGATE_SEQUENTIAL") && own_status(THREADS) == 1 && own_status(CHILDREN_FAULTS) == 0;
}

static void leave_out_waiting(void) {
  if (is_sequential()) schedule = open("/proc/thread-self/schedstat", 0, 0);
}

static void report_done(uint64_t iterations, uint64_t whole, uint64_t most) {
  REPORT("%s %d %llu %llu %llu %llu %u\n", regions ? "done" : "empty", place, (unsigned long long)iterations,
         (unsigned long long)elapsed, (unsigned long long)whole, (unsigned long long)most, traits);
}

// Returns the whole call's time, which includes the routine's own set-up.
static uint64_t batch(Routine routine, void *context, uint64_t iterations) {
  enum { READING = 1000, LONG_BATCH = 100000000 };
  static uint64_t first_call;
  for (int tries = 1;; tries++) {
    uint64_t start = now();
    elapsed = regions = own_time = left_out = 0;
    if (routine(context, iterations)) {
      if (!(traits & COUNTS_FIRST_CALL) || task() != PACE || !calls_made) _exit(1);
      elapsed = first_call, regions = 1;
      report_done(1, 0, 1);
      _exit(0);
    }
    if (!calls_made) first_call = elapsed;
    calls_made += iterations;
    uint64_t whole = now() - start;
    if (!(traits & OWN_TIMER)) return whole;
    // A routine that times all of itself still has to read its clock.
    int has_new_gap = !(traits & UNTIMED_WORK) && elapsed > own_time + own_time / 100 + READING;
    elapsed = own_time;
    // An interrupt leaves a gap too, but not three times in a row.
    if (has_new_gap && task() == PACE && !allowed && whole < LONG_BATCH && tries < 3) continue;
    if (has_new_gap) traits |= UNTIMED_WORK;
    return whole;
  }
}

// Until it is asked for no iterations.
static void stay(Routine routine, void *context, int index, unsigned seconds) {
  enum { READ_AND_WRITE = 2, WITHOUT_WAITING = 04000, SET_FLAGS = 4 };
  // If perfgate has hung up already, the first read says so.
  int questions = open_own("questions", WITHOUT_WAITING), answers = open_own("answers", READ_AND_WRITE);
  fcntl(questions, SET_FLAGS, 0);
  uint64_t answer = (uint64_t)index, iterations;
  for (int turn = 0;; turn++, answer = elapsed) {
    long length;
    alarm(0);
    if (write(answers, &answer, sizeof answer) != sizeof answer) _exit(1);
    while ((length = read(questions, &iterations, sizeof iterations)) < 0 && *__errno_location() == INTERRUPTED) continue;
    if (length != sizeof iterations) _exit(1);
    if (!iterations) return;
    alarm(seconds);
    batch(routine, context, iterations);
    if (!regions) _exit(1);
    if (!turn) leave_out_waiting();
  }
}

// A process that a routine starts is a part of its region.
static void join_region(void) {
  enum { WRITE_CREATE = 0101 };
  char name[64];
  snprintf(name, sizeof name, "inside.%d.%d", getpid(), counting);
  // The shared file may have changed by the time that the child gets to run.
  if (counting && open_regions) close(open_own(name, WRITE_CREATE));
}

static void prepare_counting(void) {
  enum { READ_AND_WRITE = 2, READABLE_AND_WRITABLE = 3, SHARED = 1 };
  int file = open_own("open-region", READ_AND_WRITE);
  open_region = mmap(NULL, sizeof *open_region, READABLE_AND_WRITABLE, SHARED, file, 0);
  if (open_region == (void *)-1) _exit(1);
  close(file);
  if (__register_atfork) __register_atfork(NULL, NULL, join_region, NULL);
}

static uint64_t least(uint64_t one, uint64_t other) { return one < other ? one : other; }

static void measure(Routine routine, void *context, uint64_t iterations, int index) {
  enum { SET_NAME = 15, MILLISECOND = 1000000, MOST_WARM_UP = 100 };
  if (traits & COUNTS_FIRST_CALL && (task() == COUNT || (task() == TIME && iterations == 1))) measured_if_few = 1;
  // A routine may use up its input, so it is never called more often than its benchmark asks.
  uint64_t whole = 0, calls = allowed ? allowed : UINT64_MAX;
  uint64_t most = measured_if_few ? measured_if_few : calls - calls / 10;
  iterations = measured_if_few ? measured_if_few : least(iterations, most);
  if (task() == PACE && measured_if_few) {
    batch(routine, context, iterations);
  } else if (task() == PACE) {
    batch(routine, context, 1);
    // So long a call is timed alone anyway, and needs no warm-up.
    if (traits & COUNTS_FIRST_CALL && elapsed > 1000 * MILLISECOND) {
      report_done(1, 0, 1);
      return;
    }
    // Anything is slow the first time.
    traits &= ~(unsigned)UNTIMED_WORK;
    uint64_t once = batch(routine, context, iterations = 1);
    for (calls -= 2; regions && elapsed < MILLISECOND / 2 && whole < 10 * MILLISECOND; calls -= iterations) {
      if (iterations >= 100000000 || 4 * iterations > calls) break;
      whole = batch(routine, context, iterations *= 4);
      whole = whole > once ? whole - once : 0;
    }
  } else if (task() == COUNT) {
    // Simulation starts with empty caches. A long routine hardly notices; a short one warms them.
    if (iterations == 1 && !measured_if_few) batch(routine, context, 1);
    prepare_counting();
    request(START_INSTRUMENTATION, NULL);
    uint64_t warm_up = least(least(iterations, MOST_WARM_UP), calls - iterations);
    if (iterations > 1 && !measured_if_few) batch(routine, context, warm_up);
    snprintf(label, sizeof label, "perfgate %d", index);
    counting = index + 1;
    batch(routine, context, iterations);
    counting = 0;
    request(STOP_INSTRUMENTATION, NULL);
  } else {
    if (!measured_if_few) batch(routine, context, least(iterations / 10 + 1, calls - iterations));
    leave_out_waiting();
    // Samples carry this name, which tells them from set-up's. A program that starts now is sampled whole.
    unsetenv("PERFGATE_SCRIPTS_NAME");
    prctl(SET_NAME, "perfgate-timed");
    batch(routine, context, iterations);
    prctl(SET_NAME, "perfgate-done");
    if (!is_sequential() && !(traits & OWN_TIMER)) elapsed += left_out;
  }
  report_done(iterations, whole, allowed ? most : 0);
}

// For a harness whose benchmarks go on after their routines, as a test does. The process that has
// measured one then returns from perfgate_drive, and must call perfgate_finish at the benchmark's end.
void perfgate_runs_on(void) { runs_on = 1; }

// For that process: the calls that its benchmark still expects. Only a first run makes them all.
uint64_t perfgate_calls_left(void) {
  if (!allowed) return 1;
  return task() == PACE && !measured_if_few ? allowed - least(allowed, calls_made) : 0;
}

// Only a first run is held to a benchmark's assertions, since those may be about time.
void perfgate_finish(int has_failed) {
  has_failed &= task() == PACE;
  alarm(0);
  if (is_fork) _exit(has_failed);
  if (has_failed) REPORT("ended %d %d\n", place, 1 << 8);
  if (has_failed) _exit(1);
}

int perfgate_is_listing(void) { return task() == LIST; }

// Whether the harness should go as far as offering this benchmark.
int perfgate_wants(const char *id) {
  char text[ID_BYTES];
  int index;
  tidy(id, text);
  return !task() || task() == LIST || find(text, &index);
}

// For a benchmark, or a file of them, that the harness leaves out. The report names it.
void perfgate_skips(const char *id) {
  char text[ID_BYTES];
  tidy(id, text);
  if (task() == LIST) REPORT("skip %s\n", text);
}

// Returns 0 if perfgate is not driving, so that the harness should carry on by itself.
int perfgate_drive(const char *id, Routine routine, void *context) {
  enum { PASSED_OVER = 1, MEASURED_HERE };
  char text[ID_BYTES], *line, *rest;
  int index, status = 0;
  tidy(id, text);
  // One more than perfgate takes, so that it can say so.
  enum { MOST_NAMES = 10001 };
  static int listed;
  if (task() == LIST) REPORT("name %s\n", text);
  if (task() == LIST && ++listed == MOST_NAMES) _exit(0);
  if (!task() || task() == LIST || !(line = find(text, &index))) return task() ? PASSED_OVER : 0;
  uint64_t iterations = strtoull(line, &rest, 10);
  REPORT("began %d\n", index);
  // A fork would leave other threads behind.
  int child = own_status(THREADS) == 1 ? perfgate_fork_with_same_seed() : -1;
  if (child <= 0) {
    unsigned seconds = (unsigned)strtoull(rest, NULL, 10);
    place = index, is_fork = !child;
    alarm(seconds);
    if (task() == STAY) stay(routine, context, index, seconds);
    else measure(routine, context, iterations, index);
    if (!runs_on) _exit(0);
    alarm(seconds);
    // Another benchmark would see what this one has left behind.
    while ((line = find(NULL, &index))) *line = DONE;
    return MEASURED_HERE;
  }
  while (waitpid(child, &status, 0) < 0 && *__errno_location() == INTERRUPTED) continue;
  REPORT("ended %d %d\n", index, status);
  *line = DONE;
  // After a failure, its words should be the last. Later groups' set-up is of no use.
  if (status || (!runs_on && !find(NULL, &index))) _exit(status != 0);
  return PASSED_OVER;
}
