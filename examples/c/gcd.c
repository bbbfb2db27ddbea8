// Euclid's algorithm by subtraction. It never ends if one number is zero, which -D FIXED rules out.
extern int any_int(void);

int main(void) {
  int a = any_int(), b = any_int();
#ifdef FIXED
  if (a <= 0 || b <= 0) return 1;
#else
  if (a < 0 || b < 0) return 1;
#endif
  while (a != b) {
    if (a > b) a -= b;
    else b -= a;
  }
  return 0;
}
