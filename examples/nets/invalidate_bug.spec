# Caches that share one line. A write from `shared` forgets to invalidate the other copies.
vars invalid shared modified

rules
  invalid >= 1 -> invalid' = invalid - 1, shared' = shared + modified + 1, modified' = 0;
  invalid >= 1 -> invalid' = invalid + shared + modified - 1, shared' = 0, modified' = 1;
  shared >= 1  -> shared' = shared - 1, modified' = modified + 1;

init invalid >= 1, shared = 0, modified = 0

target modified >= 1, shared >= 1
