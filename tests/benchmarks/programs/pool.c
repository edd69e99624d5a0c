// Workers that spin for a while before they sleep, as those of most pools do.
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
//EXTRA
static sem_t tasks, results;
static _Atomic unsigned total;
static void take(sem_t *what) {
  for (int spins = 0; spins < 2000; spins++)
    if (!sem_trywait(what)) return;
  sem_wait(what);
}
static void *work(void *unused) {
  for (;; sem_post(&results)) {
    take(&tasks);
    unsigned x = 1;
    for (int i = 0; i < 2000; i++)
      for (int j = 0; j < 4; j++) x = x * 29 + (x >> 9) + i;
    total += x;
  }
  return unused;
}
int main(void) {
  pthread_t thread;
  //FIRST
  sem_init(&tasks, 0, 0), sem_init(&results, 0, 0);
  for (int i = 0; i < 4; i++) pthread_create(&thread, NULL, work, NULL);
  for (int round = 0; round < ROUNDS / 4; round++) {
    for (int i = 0; i < 4; i++) sem_post(&tasks);
    for (int i = 0; i < 4; i++) take(&results);
  }
  printf("LABEL %u\n", total);
}
