#include <stdio.h>
#include <stdlib.h>
#include <string.h>
//EXTRA
int main(void) {
  //FIRST
  char *text = NULL;
  size_t length = 0;
  for (int i = 0; i < ROUNDS * 8; i++) {
    char word[32];
    size_t size = snprintf(word, sizeof word, "%d,%x", i, i);
    text = realloc(text, length + size + 1);
    memcpy(text + length, word, size + 1);
    length += size;
  }
  printf("LABEL %zu\n", strlen(text));
}
