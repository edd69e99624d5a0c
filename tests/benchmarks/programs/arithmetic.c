#include <stdio.h>
//EXTRA
int main(int argc, char **argv) {
  unsigned x = argc;
  //FIRST
  for (int i = 0; i < ROUNDS * 1000; i++) x = x * 29 + (x >> 9) + i;
  printf("LABEL %u\n", x);
}
