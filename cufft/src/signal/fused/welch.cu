// Sums the power spectra of a run of one signal's frames, in rounds of a tile each.
//
// Two real frames a and b ride in one row z = a + ib. Both belong to the same sum, and
// |Z[k]|² + |Z[-k]|² = 2(|A[k]|² + |B[k]|²), so they are never separated.

constexpr int BINS = IS_REAL ? LENGTH / 2 + 1 : LENGTH;
constexpr int LANES = IS_REAL ? 2 : 1, FRAMES = LANES * ROWS;
// Sums move on to double precision after this many rounds, so that the error stays level.
constexpr int ROUNDS_IN_REAL = 32;
constexpr Real CENTRE = Real(SPAN - 1) / 2;

// `remainder` is what rounding took from the mean. It matters where the mean dwarfs the signal.
struct alignas(4 * sizeof(Real)) Trend {
  Sample mean, remainder, slope;
};

DEVICE Real warp_sum(Real value) {
#pragma unroll
  for (int mask = 16; mask > 0; mask /= 2) value += __shfl_xor_sync(~0u, value, mask);
  return value;
}
DEVICE Complex warp_sum(Complex value) { return {warp_sum(value.re), warp_sum(value.im)}; }

// Fits a line to each of `count` frames, with a warp for each. Summing the distances from the first
// sample keeps a large offset from costing precision.
DEVICE void fit_trends(const Stored* start, int count, Trend* trends) {
  constexpr Real SPREAD = SPAN > 1 ? double(SPAN) * (double(SPAN) * SPAN - 1) / 12 : 1;
  // A transform of one pass has no barrier, so other warps may still be reading the last trends.
  if constexpr (PASSES == 1) __syncthreads();
#pragma unroll 1
  for (int lead = 0; lead < (count + LANES - 1) / LANES * LANES; lead += THREADS / 32) {
    const int frame = lead + threadIdx.x / 32, lane = threadIdx.x % 32;
    const Stored* samples = start + min(frame, count - 1) * HOP;
    const Sample origin = read_sample(samples);
    Sample sum{}, moment{};
    auto add = [&](int i) {
      const Sample value = read_sample(samples + i) - origin;
      sum = sum + value, moment = moment + value * (i - CENTRE);
    };
#pragma unroll(SPAN <= 1024 ? 32 : 16)
    for (int turn = 0; turn < SPAN / 32; turn++) add(32 * turn + lane);
    if (lane < SPAN % 32) add(SPAN / 32 * 32 + lane);
    const Sample offset = warp_sum(sum) * (Real(1) / SPAN), mean = origin + offset;
    const Trend trend = {mean, origin - mean + offset, TREND_TERMS > 1 ? warp_sum(moment) * (1 / SPREAD) : Sample{}};
    if (lane == 0 && frame < FRAMES) trends[frame] = frame < count ? trend : Trend{};
  }
  __syncthreads();
}

// Block `part` of a signal's `parts` writes the scaled sum over its `run` frames.
KERNEL welch(PARAMETERS) {
  Trend* trends = stage_memory<Trend>();
  double* totals = reinterpret_cast<double*>(trends + FRAMES);
  Real* sums = reinterpret_cast<Real*>(totals + BINS);
#pragma unroll 1
  for (int bin = threadIdx.x; bin < BINS; bin += THREADS) totals[bin] = 0;
#pragma unroll 1
  for (int i = threadIdx.x; i < ROWS * LENGTH; i += THREADS) sums[i] = 0;

  const unsigned signal = blockIdx.x / parts;
  const long long first = (blockIdx.x - signal * parts) * run;
  const Stored* start = input + signal * len + first * HOP;
  long long left = min(run, frames - first);
#pragma unroll 1
  for (unsigned round = 1; left > 0; round++, left -= FRAMES, start += FRAMES * HOP) {
    const int count = clamped(left, FRAMES);
    if (HOP <= SPAN && left > FRAMES) {
      prefetch_bytes(start + (FRAMES - 1) * HOP + SPAN, clamped(left - FRAMES, FRAMES) * HOP * sizeof(Stored), {input, input + (signal + 1) * len});
    }
    if constexpr (TREND_TERMS > 0) fit_trends(start, count, trends);
    else __syncthreads();

    const Real* weights = afresh(window);
    auto sample = [&](int row, int lane, Point i) {
      const int frame = LANES * row + lane;
      const bool exists = (lane == 0 || frame < count) && (SPAN == LENGTH || i < SPAN);
      Sample value = read_sample_if(exists, i.in(start + LANES * row * HOP) + lane * HOP);
      if constexpr (TREND_TERMS > 0) value = value - trends[frame].mean - trends[frame].remainder;
      if constexpr (TREND_TERMS > 1) value = value - trends[frame].slope * (i.shared - CENTRE + i.constant);
      return widened(value);
    };
    auto load = [&](int row, Point i) {
      const Complex value = IS_REAL ? Complex{sample(row, 0, i).re, sample(row, 1, i).re} : sample(row, 0, i);
      return value * read_if(SPAN == LENGTH || i < SPAN, i.in(weights));
    };
    auto add = [&](int row, Point bin, Complex value) { *bin.in(sums + row * LENGTH) += power(value); };
    transform<false>(Tile(afresh(tables), (count + LANES - 1) / LANES), load, add);

    if (round % ROUNDS_IN_REAL != 0 && left > FRAMES) continue;
    __syncthreads();
#pragma unroll 1
    for (int bin = threadIdx.x; bin < BINS; bin += THREADS) {
      const bool has_mirror = IS_REAL && bin != 0 && 2 * bin != LENGTH;
      double total = totals[bin];
      for (Real* row = sums; row < sums + ROWS * LENGTH; row += LENGTH) {
        total += row[bin] + (has_mirror ? row[LENGTH - bin] : 0);
        row[bin] = 0;
        if (has_mirror) row[LENGTH - bin] = 0;
      }
      if (left > FRAMES) totals[bin] = total;
      else output[(long long)blockIdx.x * BINS + bin] = Real(total * scale);
    }
  }
}
