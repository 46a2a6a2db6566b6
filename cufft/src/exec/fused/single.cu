// The kernel of a pass that runs by itself.

KERNEL fft_pass(PARAMETERS) {
  const long long first = (long long)(blockIdx.x / CLUSTER) * ROWS;
  prefetch_rows(ARGUMENTS, first);
  transform_rows(ARGUMENTS, first, rows);
}
