// Preloaded into one native run. It counts how often all of its processes read the clock, in the
// file that PERFGATE_CLOCK_READS names.

#include <stddef.h>
#include <stdint.h>

#include "next.h"

extern char *getenv(const char *);
extern int open(const char *, int, unsigned);
extern int close(int);
extern void *mmap(void *, size_t, int, int, int, long);

static uint64_t unseen, *reads = &unseen;

__attribute__((constructor)) static void map_counter(void) {
  enum { READ_AND_WRITE = 2, READABLE_AND_WRITABLE = 3, SHARED = 1 };
  const char *path = getenv("PERFGATE_CLOCK_READS");
  int file = path ? open(path, READ_AND_WRITE, 0) : -1;
  if (file < 0) return;
  void *counter = mmap(NULL, sizeof *reads, READABLE_AND_WRITABLE, SHARED, file, 0);
  if (counter != (void *)-1) reads = counter;
  close(file);
}

#define COUNTED(call) (__atomic_add_fetch(reads, 1, __ATOMIC_RELAXED), call)

int clock_gettime(int which, void *now) { return COUNTED(NEXT(clock_gettime)(which, now)); }
int gettimeofday(void *now, void *zone) { return COUNTED(NEXT(gettimeofday)(now, zone)); }
long time(long *now) { return COUNTED(NEXT(time)(now)); }
long clock(void) { return COUNTED(NEXT(clock)()); }
