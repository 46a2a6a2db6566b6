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

struct Adding {
  Framing framing;
  long long start, reached, end, hops, first_line, lines;
};

// A line is a hop of a signal, counted from the start of frame 0. A frame's length fits an int.
PRIMITIVE(overlap_add, Adding, lines, window, signals) {
  const long long frames = p.framing.frames, len = p.framing.len;
  const int length = p.framing.length, hop = p.framing.hop, overlap = (length + hop - 1) / hop;
  for_each_line(share, p.lines, hop * PARTS, [&](long long line) {
    const long long signal = (p.first_line + line) / p.hops, own = p.first_line + line - signal * p.hops;
    // The frames of the run that reach this hop end with `last`. Frame 0 would be number `origin` of the run.
    const long long origin = signal * frames - run.first, last = min(min(own, frames - 1), run.count - 1 - origin);
    const int count = max(last + 1 - max(max(-origin, 0ll), own - (overlap - 1)), 0ll), point = count > 0 ? (own - last) * hop : 0;
    const long long steady = min(max(own - (overlap - 1), 0ll), max(frames - overlap, 0ll));
    const Real *values = lines + ((origin + last) * length + point) * PARTS, *gains = window + length + (own - steady) * hop;
    const long long corner = signal * len + own * hop - p.framing.pad;
    auto column_of = [=](long long sample) { return int(min(max(sample - corner, 0ll), (long long)hop)) * PARTS; };
    const int first = column_of(max(p.start, signal * len)), reached = column_of(p.reached);
    Real* samples = signals + corner * PARTS;
    auto load = [=](int column) {
      const Real gain = read_if(count > 0, gains + sample_of(column)), *value = values + column;
      Real sum = 0;
#pragma unroll 4
      for (int back = 0, i = point + sample_of(column); back < count; back++, i += hop, value -= (length - hop) * PARTS) {
        sum += read_if(i < length, value) * read_if(i < length, window + i);
      }
      return (column >= first && column < reached ? samples[column] : 0) + sum * gain;
    };
    auto store = [=](int column, Real value) { write_if(column >= first, samples + column, value); };
    return steps(load, store, column_of(min(p.end, (signal + 1) * len)));
  });
}
