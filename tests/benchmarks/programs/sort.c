#include <stdio.h>
#include <stdlib.h>
//EXTRA
static int order(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
int main(void) {
  int values[64], seed = 1;
  //FIRST
  for (int round = 0; round < ROUNDS / 2; round++) {
    for (int i = 0; i < 64; i++) values[i] = seed = (seed * 75 + 74) % 65537;
    qsort(values, 64, sizeof *values, order);
  }
  printf("LABEL %d\n", values[0]);
}
