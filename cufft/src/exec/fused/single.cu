// The kernel of a pass that runs by itself.

KERNEL fft_pass(PARAMETERS) {
  const Span span = span_of(blockIdx.x / CLUSTER, 0, rows);
  constexpr int AHEAD = PREFETCH_DISTANCE / CLUSTER;
  prefetch_rows(ARGUMENTS, REPEATS == 1 ? span.first : span_of(blockIdx.x / CLUSTER + AHEAD, 0, rows).first - AHEAD * ROWS);
  if (REPEATS == 1 || span.first < span.end) transform_rows(ARGUMENTS, span.first, span.end);
}
