// Eight benchmarks of about 0.1 s in one program. The first argument picks one.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline)) static unsigned long

static unsigned next(unsigned *state) { return (*state = *state * 1664525 + 1013904223) >> 8; }
static int order(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

KERNEL sorting(long size) {
  unsigned state = 1;
  int *numbers = malloc(size * sizeof *numbers);
  for (long i = 0; i < size; i++) numbers[i] = next(&state);
  qsort(numbers, size, sizeof *numbers, order);
  return numbers[size / 2];
}

KERNEL hashing(long size) {
  enum { SLOTS = 1 << 16 };
  static unsigned keys[SLOTS], counts[SLOTS];
  unsigned state = 2;
  for (long i = 0; i < size; i++) {
    unsigned key = next(&state) % 40000 + 1, slot = key * 2654435761u % SLOTS;
    while (keys[slot] && keys[slot] != key) slot = (slot + 1) % SLOTS;
    keys[slot] = key, counts[slot]++;
  }
  return counts[7];
}

KERNEL formatting(long size) {
  char text[64];
  unsigned long sum = 0;
  for (long i = 0; i < size; i++) snprintf(text, sizeof text, "%ld items", i * 37), sum += strtol(text, NULL, 10);
  return sum;
}

KERNEL checksum(long size) {
  unsigned sum = ~0u;
  for (long i = 0; i < size; i++) {
    sum ^= i & 255;
    for (int bit = 0; bit < 8; bit++) sum = sum >> 1 ^ (0xedb88320 & -(sum & 1));
  }
  return sum;
}

KERNEL sieve(long size) {
  char *composite = calloc(size, 1);
  unsigned long primes = 0;
  for (long i = 2; i < size; i++) {
    if (composite[i]) continue;
    primes++;
    for (long multiple = i * i; multiple < size; multiple += i) composite[multiple] = 1;
  }
  return primes;
}

KERNEL tree(long size) {
  struct node { unsigned key; struct node *child[2]; } *root = NULL;
  unsigned state = 3;
  unsigned long steps = 0;
  for (long i = 0; i < size; i++) {
    unsigned key = next(&state) % 20000;
    struct node **place = &root;
    while (*place && (*place)->key != key) place = &(*place)->child[key > (*place)->key], steps++;
    if (!*place) (*place = calloc(1, sizeof **place))->key = key;
  }
  return steps;
}

KERNEL distance(long size) {
  unsigned *row = calloc(size + 1, sizeof *row);
  for (long i = 1; i <= size; i++) {
    unsigned corner = row[0]++;
    for (long j = 1; j <= size; j++) {
      unsigned near = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1, swap = corner + (i % 7 != j % 5);
      corner = row[j], row[j] = near < swap ? near : swap;
    }
  }
  return row[size];
}

KERNEL orbits(long size) {
  unsigned long steps = 0;
  for (long i = 1; i < size; i++)
    for (unsigned long n = i; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) steps++;
  return steps;
}

int main(int argc, char **argv) {
  static const struct { const char *name; unsigned long (*run)(long); long size; } all[] = {
      {"sorting", sorting, 800000},   {"hashing", hashing, 30000000}, {"formatting", formatting, 1200000},
      {"checksum", checksum, 9000000}, {"sieve", sieve, 18000000},    {"tree", tree, 1300000},
      {"distance", distance, 6500},    {"orbits", orbits, 500000},
  };
  long divisor = argc > 2 ? atol(argv[2]) : 1;
  for (size_t i = 0; i < sizeof all / sizeof *all; i++)
    if (argc > 1 && !strcmp(argv[1], all[i].name)) return printf("%lu\n", all[i].run(all[i].size / divisor)) < 0;
  return 2;
}
