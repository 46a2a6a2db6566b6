// The kernels of frames.rs, which describes them.

struct Framing {
  long long len, frames, hop, span, length, pad;
  bool reflects;
};

PRIMITIVE(cut_frames, Framing, signals, window, lines) {
  for_each_line(share, run.count, p.length * PARTS, [&](long long line) {
    const long long signal = (run.first + line) / p.frames;
    const long long start = (run.first + line - signal * p.frames) * p.hop - p.pad;
    const Real* samples = signals + signal * p.len * PARTS;
    Real* frame = lines + line * p.length * PARTS;
    auto load = [=](long long column) {
      const long long i = sample_of(column);
      long long at = start + i;
      if (p.reflects) at = min(max(at, -at), 2 * (p.len - 1) - at);
      const bool exists = (i < p.span) & (at >= 0) & (at < p.len);
      return Two{read_if(exists, samples + at * PARTS + part_of(column)), read_if(exists & (window != nullptr), window + i)};
    };
    return steps(load, [=](long long column, Two value) { frame[column] = window ? value.first * value.second : value.first; });
  });
}

struct Detrending {
  long long span, length, terms;
};

// A block takes a line. A thread stays on the real or on the imaginary parts.
PRIMITIVE(detrend, Detrending, window, unused, lines) {
  Real* line = lines + blockIdx.x * p.length * PARTS;
  const double span = p.span, centre = (span - 1) / 2;
  double sum = 0, moment = 0;
#pragma unroll 8
  for (long long column = threadIdx.x; column < p.span * PARTS; column += THREADS) {
    sum += line[column], moment += line[column] * (column / PARTS - centre);
  }
  const double mean = block_sum<PARTS>(sum) / span;
  const double slope = p.terms > 1 && p.span > 1 ? block_sum<PARTS>(moment) * 12 / (span * (span * span - 1)) : 0;
#pragma unroll 8
  for (long long column = threadIdx.x; column < p.span * PARTS; column += THREADS) {
    line[column] = Real(line[column] - mean - slope * (column / PARTS - centre)) * window[column / PARTS];
  }
}
