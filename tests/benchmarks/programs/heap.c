#include <stdlib.h>
#include <string.h>
static char *volatile kept[KEPT];
int main(void) {
  for (int i = 0; i < GARBAGE; i++) {
    free(kept[i % KEPT]);
    kept[i % KEPT] = memset(malloc(4096), 1, 4096);
  }
}
