// Preloaded into the runs that watch scripts, and never into one that is counted or timed.
//
// A signal handler written in Python runs only at the next jump or call, so it blames the wrong
// line. This one runs at once, and has the interpreter print its stack as it would after a crash.
// Each sample is appended to a file: "@ CLOCK THREAD NANOSECONDS busy|idle", then that text.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#pragma weak dlsym
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *) __attribute__((weak));

// agent.py has the same two numbers. No real file has such a descriptor.
enum { DUMP_SIGNAL = 61, DUMP_FILE = 1 << 30 };
enum { TICK_SIGNAL = 62, LONGEST_PAUSE = 2000000, HEADING = 80 };

static char path[4096], only_name[16], text[128 << 10];
static size_t length;
static long period;
static int is_on, is_taken;
static void (*dump_stack)(int);
static void *(*python_thread)(void);
static jmp_buf before_dump;
static struct sigaction own_fault_action;
// The interpreter's variables, a copy of them, and the one that says that a dump is under way.
static int *variables, *copy, *dumping_mark;
static size_t variable_count;

static __thread __attribute__((tls_model("initial-exec"))) struct {
  int id, timer, is_first, is_dumping;
  long pause, cpu, switches, ticked_at;
} thread;

// The interpreter prints a few bytes at a time, which would take longer than the period.
ssize_t write(int file, const void *bytes, size_t count) {
  static __typeof__(write) *next;
  if (file != DUMP_FILE) {
    if (!next && dlsym) next = dlsym(RTLD_NEXT, "write");
    return next ? next(file, bytes, count) : syscall(SYS_write, file, bytes, count);
  }
  for (size_t at = 0; copy && !dumping_mark && at < variable_count; at++)
    if (variables[at] == 1 && copy[at] == 0) dumping_mark = &variables[at];
  if (count <= sizeof text - length) memcpy(text + length, bytes, count), length += count;
  return (ssize_t)count;
}

static long read_clock(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static long times_blocked(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

// One tick at a time, so that neither sampling nor a wait for a core is sampled.
static void arm(long pause) {
  struct itimerspec once = {.it_value.tv_nsec = thread.pause = pause};
  thread.switches = times_blocked();
  syscall(SYS_timer_settime, thread.timer, 0, &once, NULL);
  thread.cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);
}

// A tick can find a frame half made.
static void on_fault(int signal) {
  if (thread.is_dumping) _longjmp(before_dump, 1);
  sigaction(signal, &own_fault_action, NULL);
}

static int dump(void) {
  if (!python_thread()) return 0;
  struct sigaction guard = {.sa_handler = on_fault, .sa_flags = SA_NODEFER};
  sigaction(SIGSEGV, &guard, &own_fault_action);
  if (_setjmp(before_dump)) {
    length = HEADING;
    *dumping_mark = 0;
  } else {
    thread.is_dumping = 1;
    dump_stack(DUMP_SIGNAL);
  }
  thread.is_dumping = 0;
  sigaction(SIGSEGV, &own_fault_action, NULL);
  return length > HEADING;
}

static int find_variables(struct dl_phdr_info *object, size_t size, void *code) {
  int has_code = 0;
  for (int at = 0; at < object->dlpi_phnum; at++) {
    const ElfW(Phdr) *part = &object->dlpi_phdr[at];
    char *start = (char *)(object->dlpi_addr + part->p_vaddr);
    if (part->p_type != PT_LOAD) continue;
    has_code |= start <= (char *)code && (char *)code < start + part->p_memsz;
    if (!has_code || part->p_memsz == part->p_filesz) continue;
    // Those that start as zero.
    variables = (int *)((size_t)(start + part->p_filesz) / sizeof(int) * sizeof(int));
    variable_count = (part->p_memsz - part->p_filesz) / sizeof(int);
  }
  return (void)size, has_code;
}

// A dump that faults leaves its mark set, and no other would follow. The mark has no symbol, but it
// is the only variable that a dump changes.
static int find_dumping_mark(void) {
  dl_iterate_phdr(find_variables, (void *)dump_stack);
  if (!variables || !(copy = malloc(variable_count * sizeof(int)))) return 0;
  memcpy(copy, variables, variable_count * sizeof(int));
  dump_stack(DUMP_SIGNAL);
  free(copy);
  copy = NULL;
  return dumping_mark && !*dumping_mark;
}

static void sample(long nanoseconds, int is_idle) {
  if (__atomic_exchange_n(&is_taken, 1, __ATOMIC_ACQUIRE)) return;
  memset(text, ' ', length = HEADING);
  text[snprintf(text, HEADING, "\n@ %ld %d %ld %s", thread.ticked_at, thread.id, nanoseconds, is_idle ? "idle" : "busy")] = ' ';
  text[HEADING - 1] = '\n';
  // Opened each time, since the program may close descriptors that it does not know.
  long file = dump() ? syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
  if (file >= 0) syscall(SYS_write, file, text, length), syscall(SYS_close, file);
  __atomic_store_n(&is_taken, 0, __ATOMIC_RELEASE);
}

// The thread has the name, or its process has, as when a routine hands its work to another thread.
static int is_wanted(void) {
  char own[16] = {0}, of_process[17] = {0};
  if (!only_name[0] || (!prctl(PR_GET_NAME, own) && !strcmp(own, only_name))) return 1;
  long file = thread.is_first ? -1 : syscall(SYS_openat, AT_FDCWD, "/proc/self/comm", O_RDONLY | O_CLOEXEC);
  if (file >= 0) syscall(SYS_read, file, of_process, sizeof own), syscall(SYS_close, file);
  return !strncmp(of_process, only_name, strlen(only_name));
}

static void on_tick(int signal) {
  (void)signal;
  if (!is_on) return;
  int error = errno;
  long cpu = read_clock(CLOCK_THREAD_CPUTIME_ID) - thread.cpu;
  long now = read_clock(CLOCK_MONOTONIC), passed = now - thread.ticked_at;
  thread.ticked_at = now;
  int is_idle = cpu < period / 2 && times_blocked() != thread.switches;
  // A pool's idle workers are not what the program waits for.
  int is_sampled = is_wanted() && (!is_idle || thread.is_first);
  if (is_sampled) sample(!is_idle ? cpu : passed < 2 * period ? passed : 2 * period, is_idle);
  arm(is_sampled ? period : thread.pause < LONGEST_PAUSE / 2 ? 2 * thread.pause : LONGEST_PAUSE);
  errno = error;
}

// The clocks of CPU time fire only at the kernel's own ticks, which are too far apart.
void perfgate_sample_thread(void) {
  struct {
    union sigval value;
    int signal, how, thread, rest[11];
  } event = {.signal = TICK_SIGNAL, .how = SIGEV_THREAD_ID, .thread = (int)syscall(SYS_gettid)};
  thread.id = event.thread;
  thread.is_first = thread.id == getpid();
  if (is_on && !syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &thread.timer)) arm(period);
}

static void after_fork(void) {
  is_taken = 0;
  perfgate_sample_thread();
}

// `name` is empty, or the only name under which a thread is sampled.
void perfgate_start_sampling(const char *file, const char *name, int nanoseconds) {
  struct sigaction dumping, ticking = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
  snprintf(path, sizeof path, "%s", file);
  snprintf(only_name, sizeof only_name, "%s", name);
  period = nanoseconds;
  python_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
  sigaction(DUMP_SIGNAL, NULL, &dumping);
  dump_stack = dumping.sa_handler;
  is_on = python_thread && find_dumping_mark() && !sigaction(TICK_SIGNAL, &ticking, NULL);
  if (__register_atfork) __register_atfork(NULL, NULL, after_fork, NULL);
  perfgate_sample_thread();
}

void perfgate_stop_sampling(void) { is_on = 0; }

static void put_first(const char *list, const char *own, char separator) {
  const char *first = getenv(own), *rest = getenv(list);
  char *joined;
  if (!first || (rest && !strncmp(rest, first, strlen(first)))) return;
  if (!rest || !*rest) setenv(list, first, 1);
  else if (asprintf(&joined, "%s%c%s", first, separator, rest) > 0) setenv(list, joined, 1);
}

// A wrapper script may have replaced the variables that load the agents.
__attribute__((constructor)) static void keep_agents(void) {
  put_first("PYTHONPATH", "PERFGATE_PYTHONPATH", ':');
  put_first("NODE_OPTIONS", "PERFGATE_NODE_OPTIONS", ' ');
}
