#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
//EXTRA
int main(void) {
  //FIRST
  for (int child = 0; child < 3; child++) {
    if (fork() == 0) {
      for (volatile int i = 0; i < ROUNDS * 500; i++) {}
      _exit(0);
    }
    wait(NULL);
  }
  puts("LABEL");
}
