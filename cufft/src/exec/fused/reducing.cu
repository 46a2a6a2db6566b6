// The kernel of a pass whose results are reduced, as `terms.cu` describes.

template <class T> DEVICE T shuffled(T value, int mask) { return __shfl_xor_sync(~0u, value, mask); }
template <class T> DEVICE ComplexOf<T> shuffled(ComplexOf<T> value, int mask) {
  return {shuffled(value.re, mask), shuffled(value.im, mask)};
}

KERNEL fft_pass(PARAMETERS) {
  const long long first = (long long)blockIdx.x * ROWS;
  const Tile own(nullptr, (ROW_STEP == 0 ? rows : ROW_STEP) - first);
  if constexpr (ROW_STEP == 0) {
    prefetch_rows(ARGUMENTS, first);
    transform_rows(ARGUMENTS, first, rows);
    __syncthreads();
    const auto partials = rows_of(Partials{numbers}, PARTIALS, first);
    // A warp takes a row.
    for (int lead = 0; lead < own.rows; lead += THREADS / 32) {
      const int row = lead + threadIdx.x / 32, lane = threadIdx.x % 32;
      Reducer::Value total = Reducer::identity();
#pragma unroll 8
      for (int x = lane; x < TERMS && row < own.rows; x += 32) total = Reducer::combine(total, term(row, x));
      for (int mask = 16; mask > 0; mask /= 2) total = Reducer::combine(total, shuffled(total, mask));
      if (lane == 0 && row < own.rows) *partials.at(row, 0, 0, 0) = total;
    }
  } else {
    for_each<TERMS>(own, [](int row, int x) { term(row, x) = Reducer::identity(); });
#pragma unroll 1
    for (long long next = first; next < rows; next += ROW_STEP) {
      __syncthreads();
      prefetch_rows(ARGUMENTS, next + ROW_STEP - PREFETCH_DISTANCE * ROWS);
      transform_rows(ARGUMENTS, next, min(rows, next + own.rows));
    }
    __syncthreads();
    const auto partials = rows_of(Partials{numbers}, PARTIALS, first);
    for_each<TERMS>(own, [&](int row, int x) { *partials.at(row, x, 0, 0) = term(row, x); });
  }
}
