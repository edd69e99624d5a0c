#include <stdio.h>
#include <stdlib.h>
//EXTRA
int main(void) {
  //FIRST
  unsigned *table = calloc(1 << 22, sizeof *table), at = 1;
  for (int i = 0; i < ROUNDS * 500; i++) table[(at = at * 1664525 + 1013904223) >> 10] += i;
  printf("LABEL %u\n", table[7]);
}
