// Two threads each withdraw from one account. With -D FIXED the test of the balance is under the lock too.
#include <assert.h>
#include <pthread.h>

static int balance = 100;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *withdraw(void *argument) {
  int amount = *(int *) argument;
#ifdef FIXED
  pthread_mutex_lock(&lock);
  if (balance >= amount) balance -= amount;
  pthread_mutex_unlock(&lock);
#else
  if (balance >= amount) {
    pthread_mutex_lock(&lock);
    balance -= amount;
    pthread_mutex_unlock(&lock);
  }
#endif
  return NULL;
}

int main(void) {
  int amounts[2] = {70, 60};
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, withdraw, &amounts[i]);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  assert(balance >= 0);
}
