// Answers each number that it is sent with the count of the primes below it.

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { LARGEST = 2000000 };
static char is_composite[LARGEST];

static void sieve(void) {
  for (long number = 2; number < LARGEST; number++)
    for (long multiple = number * number; multiple < LARGEST; multiple += number) is_composite[multiple] = 1;
}

__attribute__((noinline)) static int primes_below(int limit) {
  int count = limit > 2;
  for (int number = 3; number < limit && number < LARGEST; number += 2) count += !is_composite[number];
  return count;
}

int main(void) {
  sieve();
  struct sockaddr_un address = {AF_UNIX, "primes.socket"};
  int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  unlink(address.sun_path);
  if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 8)) return perror("server"), 1;
  for (int client, number; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
    while (read(client, &number, sizeof number) == sizeof number) {
      number = primes_below(number);
      if (write(client, &number, sizeof number) != sizeof number) break;
    }
  }
}
