#include <stdio.h>
//EXTRA
int main(void) {
  //FIRST
  FILE *file = fopen("lines.txt", "a+");
  for (int i = 0; i < ROUNDS * 8; i++) fprintf(file, "line %d\n", i);
  rewind(file);
  int lines = 0;
  for (char line[32]; fgets(line, sizeof line, file);) lines++;
  printf("LABEL %d\n", lines);
}
