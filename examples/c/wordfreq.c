// Prints the most frequent word of a generated text.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 4096, WORDS = 60000, VOCABULARY = 3000 };

struct entry {
  struct entry *next;
  int count;
  char word[16];
};

static struct entry *table[BUCKETS];

static unsigned hash(const char *word) {
  unsigned value = 2166136261u;
  for (; *word; word++) value = (value ^ (unsigned char)*word) * 16777619u;
  return value;
}

__attribute__((noinline)) static struct entry *find_or_add(const char *word) {
  struct entry **bucket = &table[hash(word) % BUCKETS];
  for (struct entry *entry = *bucket; entry; entry = entry->next)
    if (strcmp(entry->word, word) == 0) return entry;
  struct entry *entry = calloc(1, sizeof *entry);
  if (!entry) abort();
  strcpy(entry->word, word);
  entry->next = *bucket;
  return *bucket = entry;
}

static void spell(unsigned number, char *word) {
  do *word++ = (char)('a' + number % 26);
  while (number /= 26);
  *word = '\0';
}

int main(void) {
  struct entry *best = NULL;
  unsigned state = 1;
  for (int i = 0; i < WORDS; i++) {
    char word[16];
    state = state * 1664525 + 1013904223;
    spell((state >> 8) % VOCABULARY, word);
    struct entry *entry = find_or_add(word);
    entry->count++;
    if (!best || entry->count > best->count) best = entry;
  }
  printf("%s %d\n", best->word, best->count);
}
