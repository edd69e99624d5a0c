#include <pthread.h>
#include <stdio.h>
//EXTRA
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned total;
static void *work(void *unused) {
  for (int round = 0; round < ROUNDS; round++) {
    unsigned x = round;
    for (int i = 0; i < 400; i++) x = x * 29 + (x >> 9) + i;
    pthread_mutex_lock(&lock);
    total += x;
    pthread_mutex_unlock(&lock);
  }
  return unused;
}
int main(void) {
  pthread_t threads[3];
  //FIRST
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, work, NULL);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
  printf("LABEL %u\n", total);
}
