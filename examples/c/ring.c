// A ring buffer, driven by any sequence of puts and gets. With -D FIXED a put checks for room in the right way.
#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

#define SIZE 4

extern bool has_byte(void);
extern uint8_t read_byte(void);

struct ring {
  uint8_t data[SIZE];
  unsigned first, count;
};

static bool put(struct ring *r, uint8_t byte) {
#ifdef FIXED
  if (r->count == SIZE) return false;
#else
  if (r->count > SIZE) return false;
#endif
  r->data[(r->first + r->count) % SIZE] = byte;
  r->count++;
  return true;
}

static uint8_t get(struct ring *r) {
  uint8_t byte = r->data[r->first];
  r->first = (r->first + 1) % SIZE;
  r->count--;
  return byte;
}

int main(void) {
  struct ring r = {0};
  for (;;) {
    if (has_byte()) put(&r, read_byte());
    else if (r.count > 0) get(&r);
    assert(r.count <= SIZE);
  }
}
