// Each round is one instruction, whose latency the build picks: time changes and counts do not.
#include <stdio.h>
__attribute__((noinline)) double quick(double x, double y, long rounds) {
  for (long i = 0; i < rounds; i++) x = x * y;
  return x;
}
__attribute__((noinline)) double slow(double x, double y, long rounds) {
  for (long i = 0; i < rounds; i++) x = x / y;
  return x;
}
int main(int argc, char **argv) {
  double y = 1 + argc * 1e-9;
  printf("%f\n", slow(quick(3, y, TOTAL - SLOW), y, SLOW));
}
