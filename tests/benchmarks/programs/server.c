// With an argument it serves, and without one it asks.
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
//EXTRA
int main(int count, char **words) {
  struct sockaddr_un address = {AF_UNIX, "socket"};
  int peer = socket(AF_UNIX, SOCK_STREAM, 0);
  unsigned x = 1;
  //FIRST
  if (count > 1) {
    if (bind(peer, (struct sockaddr *)&address, sizeof address) || listen(peer, 1)) return 1;
    for (int client = accept(peer, NULL, NULL); read(client, &x, 4) == 4;) {
      for (int i = 0; i < 20 * ROUNDS; i++) x = x * 29 + (x >> 9) + i;
      if (write(client, &x, 4) != 4) return 1;
    }
    return pause();
  }
  if (connect(peer, (struct sockaddr *)&address, sizeof address)) return 1;
  for (int i = 0; i < 100; i++)
    if (write(peer, &x, 4) != 4 || read(peer, &x, 4) != 4) return 1;
  printf("LABEL %u\n", x);
}
