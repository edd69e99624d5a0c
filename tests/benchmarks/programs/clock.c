// The cost depends on the time of day, by a few parts in a thousand.
#include <stdio.h>
#include <time.h>
//EXTRA
int main(void) {
  struct timespec now;
  //FIRST
  clock_gettime(CLOCK_REALTIME, &now);
  for (volatile long i = 0; i < ROUNDS * 1000 + now.tv_nsec / 1000 % 3000; i++) {}
  puts("LABEL");
}
