// The cost depends on where the heap is.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
//EXTRA
int main(void) {
  //FIRST
  uintptr_t key = (uintptr_t)malloc(24) * 0x9e3779b97f4a7c15u;
  for (volatile int i = 0; i < ROUNDS * (1000 + (int)(key >> 58)); i++) {}
  puts("LABEL");
}
