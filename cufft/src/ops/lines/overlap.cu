// The kernel of `OverlapAdd` in frames.rs, which describes it and defines LENGTH and HOP.

constexpr int OVERLAP = (LENGTH + HOP - 1) / HOP;

struct Adding {
  long long len, frames, pad, start, reached, end;
};

// A thread takes a real of the signals.
PRIMITIVE(overlap_add, Adding, lines, window, signals) {
  const long long real = p.start * PARTS + (long long)blockIdx.x * THREADS + threadIdx.x, sample = sample_of(real);
  if (sample >= p.end) return;
  const long long signal = sample / p.len;
  const unsigned long long position = sample - signal * p.len + p.pad;
  const long long own = position / HOP;
  const int offset = position - own * HOP;
  // Frame `own` would be this line of the run. Those from `nearest` to `farthest` before it exist.
  const long long line = signal * p.frames + own - run.first;
  const int nearest = min(max(max(own - (p.frames - 1), line - (run.count - 1)), 0ll), (long long)OVERLAP);
  const int farthest = min(min(own, line), OVERLAP - 1ll);
  const long long steady = min(max(own - (OVERLAP - 1), 0ll), max(p.frames - OVERLAP, 0ll));
  const Real gain = read_if(nearest <= farthest, window + LENGTH + (position - steady * HOP));
  const Real* value = lines + (line * LENGTH + offset) * PARTS + part_of(real);
  const Real earlier = sample < p.reached ? signals[real] : 0;
  Real sum = 0;
  auto add = [&](int back) {
    const int point = offset + back * HOP;
    const bool exists = (back >= nearest) & (back <= farthest) & (point < LENGTH);
    sum += read_if(exists, value - (long long)back * (LENGTH - HOP) * PARTS) * read_if(exists, window + point);
  };
  if constexpr (OVERLAP <= 8) {
#pragma unroll
    for (int back = 0; back < OVERLAP; back++) add(back);
  } else {
#pragma unroll 8
    for (int back = nearest; back <= farthest; back++) add(back);
  }
  signals[real] = earlier + sum * gain;
}
