// The terms of a reduction, which the store stage leaves in shared memory: TERMS for each row.
//
// If ROW_STEP is zero, the terms of each row are reduced. Otherwise those of rows ROW_STEP apart are.

DEVICE Reducer::Value& term(int row, int x) { return stage_memory<Reducer::Value>()[row * (TERMS | 1) + x]; }

DEVICE void collect(int row, int x, Reducer::Value value) {
  term(row, x) = ROW_STEP == 0 ? value : Reducer::combine(term(row, x), value);
}
