// Binary search in an array of any length. The midpoint overflows, unless it is built with -D FIXED.
#include <stdlib.h>

extern int any_int(void);

static int search(const int *a, int length, int key) {
  int low = 0, high = length - 1;
  while (low <= high) {
#ifdef FIXED
    int middle = low + (high - low) / 2;
#else
    int middle = (low + high) / 2;
#endif
    if (a[middle] == key) return middle;
    if (a[middle] < key) low = middle + 1;
    else high = middle - 1;
  }
  return -1;
}

int main(void) {
  int length = any_int();
  if (length <= 0) return 0;
  int *a = calloc(length, sizeof *a);
  search(a, length, any_int());
  free(a);
}
