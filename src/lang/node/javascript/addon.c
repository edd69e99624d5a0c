// What driver.cjs needs and Node does not offer. It uses Node-API, so one build fits every version.

#include <stddef.h>
#include <stdint.h>

#include "../../harness/request.h"

// Declared by hand, so that building it needs neither Node's headers nor one libc's.
typedef void *Handle;
typedef Handle (*Function)(Handle environment, Handle call);
extern int napi_get_cb_info(Handle, Handle, size_t *, Handle *, Handle *, void **);
extern int napi_get_value_int32(Handle, Handle, int32_t *);
extern int napi_get_value_string_latin1(Handle, Handle, char *, size_t, size_t *);
extern int napi_create_int32(Handle, int32_t, Handle *);
extern int napi_create_function(Handle, const char *, size_t, Function, void *, Handle *);
extern int napi_set_named_property(Handle, Handle, const char *, Handle);
extern int napi_get_uv_event_loop(Handle, Handle *);
extern int uv_loop_fork(Handle);
extern struct File *fopen(const char *, const char *);
extern int fscanf(struct File *, const char *, ...);
extern int fclose(struct File *);
extern int fork(void);
extern int waitpid(int, int *, int);
extern int madvise(void *, size_t, int);
extern int usleep(unsigned);
extern unsigned alarm(unsigned);
extern void _exit(int);
extern int *__errno_location(void);

static Handle argument(Handle environment, Handle call) {
  Handle first;
  size_t count = 1;
  napi_get_cb_info(environment, call, &count, &first, NULL, NULL);
  return first;
}

static int32_t number(Handle environment, Handle call) {
  int32_t value = 0;
  napi_get_value_int32(environment, argument(environment, call), &value);
  return value;
}

// V8 asks that forks do not get its heap.
static void keep_all_in_forks(void) {
  enum { KEEP_IN_FORKS = 11 };
  struct File *maps = fopen("/proc/self/maps", "r");
  if (!maps) return;
  for (unsigned long start, end; fscanf(maps, "%lx-%lx%*[^\n]", &start, &end) == 2;) madvise((void *)start, end - start, KEEP_IN_FORKS);
  fclose(maps);
}

// Gives the child's status once it has ended, and -1 in the child.
static Handle fork_and_wait(Handle environment, Handle call) {
  enum { INTERRUPTED = 4 };
  Handle loop, result;
  keep_all_in_forks();
  // Lets Node's other threads go back to sleep, so that none holds a lock.
  usleep(2000);
  int child = fork(), status = child ? 1 << 8 : -1;
  if (!child && !napi_get_uv_event_loop(environment, &loop)) uv_loop_fork(loop);
  while (child > 0 && waitpid(child, &status, 0) < 0 && *__errno_location() == INTERRUPTED) continue;
  napi_create_int32(environment, status, &result);
  return (void)call, result;
}

static Handle dump(Handle environment, Handle call) {
  char label[32];
  napi_get_value_string_latin1(environment, argument(environment, call), label, sizeof label, NULL);
  return request(DUMP_WITH_LABEL, label), NULL;
}

#define DEFINE(name, work) \
  static Handle name(Handle environment, Handle call) { return (void)environment, (void)call, work, NULL; }
DEFINE(instrument, request(START_INSTRUMENTATION, NULL))
DEFINE(toggle, request(TOGGLE_COLLECTION, NULL))
DEFINE(zero, request(ZERO_COUNTS, NULL))
DEFINE(set_alarm, alarm((unsigned)number(environment, call)))
DEFINE(leave, _exit(number(environment, call)))

Handle napi_register_module_v1(Handle environment, Handle exports) {
  const struct { const char *name; Function function; } all[] = {
      {"forkAndWait", fork_and_wait}, {"dump", dump}, {"instrument", instrument}, {"toggle", toggle},
      {"zero", zero}, {"alarm", set_alarm}, {"leave", leave}};
  for (size_t index = 0; index < sizeof all / sizeof *all; index++) {
    Handle function;
    napi_create_function(environment, NULL, 0, all[index].function, NULL, &function);
    napi_set_named_property(environment, exports, all[index].name, function);
  }
  return exports;
}
