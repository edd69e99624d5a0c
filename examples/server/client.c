// Sends the server so many questions.

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int main(int count, char **words) {
  struct sockaddr_un address = {AF_UNIX, "primes.socket"};
  int server = socket(AF_UNIX, SOCK_STREAM, 0), answer = 0;
  if (count != 2 || connect(server, (struct sockaddr *)&address, sizeof address)) return perror("client"), 1;
  for (int left = atoi(words[1]); left > 0; left--) {
    int question = 100 * left;
    if (write(server, &question, sizeof question) != sizeof question) return 1;
    if (read(server, &answer, sizeof answer) != sizeof answer) return 1;
  }
  printf("%d\n", answer);
}
