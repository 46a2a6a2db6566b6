// Frames a signal, windows and transforms each frame, and stores its bins, a measure of them, or
// mel bands. The frames of all signals are numbered in one sequence, and each is a row.

constexpr int HALF = LENGTH / 2, BINS = IS_REAL ? HALF + 1 : LENGTH;
constexpr bool IS_PACKED = IS_REAL && LENGTH % 2 == 0;

// A thread takes the same bins of GROUP rows, which then share their index arithmetic and weights.
constexpr int GROUP = ROWS % 4 == 0 && sizeof(Real) == 4 ? 4 : ROWS % 2 == 0 ? 2 : 1, GROUPS = ROWS / GROUP;
struct alignas(GROUP * sizeof(Real)) Column {
  Real row[GROUP];
};

// A packed row gives its bins in mirrored pairs. One turn more is for a middle bin that has no partner.
constexpr int LEADS = IS_PACKED ? (HALF + 1) / 2 : BINS;
constexpr int TURNS = (GROUPS * LEADS + THREADS - 1) / THREADS;
constexpr bool HAS_MIDDLE = IS_PACKED && HALF % 2 == 0;

// Calls `visit(turn, group, bin)` for each leading bin of each group of rows.
template <class Visit> DEVICE void for_each_lead(Visit visit) {
#pragma unroll
  for (int turn = 0; turn < TURNS; turn++) {
    const unsigned item = turn * THREADS + threadIdx.x;
    if (LEADS % THREADS == 0) visit(turn, turn * THREADS / LEADS, turn * THREADS % LEADS + int(threadIdx.x));
    else if ((turn + 1) * THREADS <= GROUPS * LEADS || item < GROUPS * LEADS) visit(turn, GROUPS == 1 ? 0 : item / LEADS, GROUPS == 1 ? item : item % LEADS);
  }
  static_assert(GROUPS <= THREADS, "the middle bins take one turn");
  if (HAS_MIDDLE && threadIdx.x < GROUPS) visit(TURNS, threadIdx.x, HALF / 2);
}

DEVICE Real measured(Complex value) { return IS_POWER ? power(value) : magnitude(value); }

// The decibels of a value that is at least `floor`, or the value itself if there is no DECIBEL_FACTOR.
DEVICE Real level(Real value, Real floor) {
  if (DECIBEL_FACTOR == 0) return value;
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Real) == 4) return DECIBEL_FACTOR * __log2f(at_least(value, floor));
#endif
  return DECIBEL_FACTOR * log2(at_least(value, floor));
}

// Writes a bin, or its measure, `offset` results after `output`.
template <class Result> DEVICE void write_bin(bool does, Result* output, int offset, Complex value, Real floor) {
  if constexpr (MEASURES) write_if(does, output + offset, level(measured(value), floor));
  else write_if(does, output + offset, value);
}

template <class Result> DEVICE void store_bins(const Tile& tile, Result* output, Real floor) {
  for_each_lead([&](int, int group, int bin) {
    Result* lows = output + (group * GROUP * BINS + bin);
    Result* highs = output + (group * GROUP * BINS + HALF - bin);
#pragma unroll
    for (int g = 0; g < GROUP; g++) {
      const Mirrored bins = unpack(tile, group * GROUP + g, bin);
      write_bin(tile.has(group * GROUP + g), lows, g * BINS, bins.low, floor);
      write_bin(tile.has(group * GROUP + g), highs, g * BINS, bins.high, floor);
    }
  });
}

// A band's last quad of weights may reach this far.
constexpr int PADDED_BINS = BINS + 3;

// Replaces the tile by the measures of its bins, as PADDED_BINS columns for each group.
DEVICE const Column* measure_in_place(const Tile& tile) {
  Column lows[TURNS + 1], highs[TURNS + 1];
  for_each_lead([&](int turn, int group, int bin) {
#pragma unroll
    for (int g = 0; g < GROUP; g++) {
      const int row = group * GROUP + g;
      const Mirrored bins = IS_PACKED ? unpack(tile, row, bin) : Mirrored{spectrum(tile, row, bin), {}};
      lows[turn].row[g] = measured(bins.low), highs[turn].row[g] = measured(bins.high);
    }
  });
  __syncthreads();
  Column* columns = reinterpret_cast<Column*>(&tile[0]);
  for_each_lead([&](int turn, int group, int bin) {
    columns[group * PADDED_BINS + bin] = lows[turn];
    if (IS_PACKED) columns[group * PADDED_BINS + HALF - bin] = highs[turn];
  });
  for (int i = threadIdx.x; i < 3 * GROUPS; i += THREADS) columns[i / 3 * PADDED_BINS + BINS + i % 3] = {};
  __syncthreads();
  return columns;
}

// The table of bands.rs starts with these. A band's weights follow in quads, this many quads apart.
constexpr int BANDS_TOGETHER = 8;
struct alignas(16) Band {
  int first_bin, quads, first_weight, unused;
};

struct alignas(16) Quad {
  Real weight[4];
};

DEVICE void store_bands(const Tile& tile, const Real* __restrict__ table, Real* output, Real floor) {
  // Whole eights of bands keep together the threads whose bins the table spreads over the banks.
  constexpr int SLOTS = (BANDS + 7) / 8 * 8, BAND_TURNS = (GROUPS * SLOTS + THREADS - 1) / THREADS;
  const Column* columns = measure_in_place(tile);
#pragma unroll(BAND_TURNS <= 4 ? 4 : 1)
  for (int turn = 0; turn < BAND_TURNS; turn++) {
    // Bands widen as they rise, so every other turn runs backwards.
    const unsigned item = turn * THREADS + (turn % 2 ? THREADS - 1 - threadIdx.x : threadIdx.x);
    const int group = GROUPS == 1 ? 0 : item / SLOTS, number = item - group * SLOTS;
    if (item >= GROUPS * SLOTS || number >= BANDS) continue;
    const Band band = reinterpret_cast<const Band*>(table)[number];
    const Column* bins = columns + group * PADDED_BINS + band.first_bin;
    const Quad* quads = reinterpret_cast<const Quad*>(table + band.first_weight);
    Column sums = {};
    Quad next = *quads;
#pragma unroll 1
    for (int left = band.quads; left > 0; left--, bins += 4) {
      const Quad quad = next;
      quads += BANDS_TOGETHER;
      if (left > 1) next = *quads;
#pragma unroll
      for (int i = 0; i < 4; i++) {
        const Column column = bins[i];
#pragma unroll
        for (int g = 0; g < GROUP; g++) sums.row[g] += column.row[g] * quad.weight[i];
      }
    }
    Real* results = output + (group * GROUP * BANDS + number);
#pragma unroll
    for (int g = 0; g < GROUP; g++) {
      write_if(tile.has(group * GROUP + g), results + g * BANDS, level(sums.row[g], floor));
    }
  }
}

struct InnerFrame {
  const Stored* start;

  DEVICE Sample operator[](Point i) const { return read_sample(i.in(start)); }
};

// A frame at the edge of its signal. Only samples `low` to `high` of it exist.
struct EdgeFrame {
  const Stored* start;
  int low, high;

  DEVICE Sample operator[](int i) const {
    if (REFLECTS) return read_sample(start + min(max(i, 2 * low - i), 2 * (high - 1) - i));
    return read_sample_if(i >= low && i < high, start + i);
  }
};

// Point `i` of the transform, under the window: a sample, or a packed pair of them.
template <class Samples> DEVICE Complex windowed(Samples samples, const Real* window, Point i) {
  if constexpr (IS_PACKED) {
    const Point even(2 * i.shared, 2 * i.constant), odd(even.shared, even.constant + 1);
    return by_parts({widened(samples[even]).re, widened(samples[odd]).re}, read_pair(window, i));
  } else {
    return widened(samples[i] * read_only(i.in(window)));
  }
}

KERNEL spectra(PARAMETERS) {
  const unsigned first = blockIdx.x * ROWS;
  const Tile tile(tables, frames * signals - first);
  const unsigned signal = first / frames, frame = first - signal * frames;
  const long long position = (long long)frame * HOP - PAD;
  const Stored* start = input + signal * len + position;
  // Blocks that overlap fetch less each, so they can look further ahead in the same room.
  constexpr long long FURTHER = (LENGTH >= 3 * HOP ? 2 : LENGTH >= 2 * HOP ? 1 : 0) * PREFETCH_DISTANCE;
  if (HOP <= LENGTH) prefetch(start + FURTHER * ROWS * HOP, ROWS * HOP, {input, input + signals * len});
  output = afresh(output + (long long)first * (BANDS > 0 ? BANDS : BINS));

  const bool is_inside = position >= 0 && position + (ROWS - 1) * HOP + LENGTH <= len && frame + ROWS <= frames;
  const bool is_fast = is_inside && (!READS_PAIRS || (unsigned long long)start % (2 * sizeof(Stored)) == 0);
  auto fast_load = [&](Point row, Point i) {
    if constexpr (READS_PAIRS) {
      const Point pair(row.shared * (HOP / 2) + i.shared, row.constant * (HOP / 2) + i.constant);
      return by_parts(read_pair(reinterpret_cast<const StoredPart*>(start), pair), read_pair(window, i));
    } else {
      return windowed(InnerFrame{start + row * HOP}, window, i);
    }
  };
  auto load = [&](int row, Point i) {
    const unsigned signal = (first + row) / frames;
    const long long position = (long long)(first + row - signal * frames) * HOP - PAD;
    const EdgeFrame samples = {input + signal * len + position, clamped(-position, LENGTH), clamped(len - position, LENGTH)};
    return windowed(samples, window, i);
  };

  if constexpr (IS_PACKED || BANDS > 0) {
    forward(tile, is_fast, fast_load, load, InTile{});
    __syncthreads();
    if constexpr (BANDS > 0) store_bands(tile, bands, reinterpret_cast<Real*>(output), floor);
    else if constexpr (HALF <= SHORT_HALF) unpack_singly(tile, [&](int row, int bin, Complex value) { write_bin(true, output, row * BINS + bin, value, floor); });
    else store_bins(tile, output, floor);
  } else {
    forward(tile, is_fast, fast_load, load, [&](int row, Point bin, Complex value) {
      if (IS_REAL && bin == 0) value.im = 0;
      write_bin(!IS_REAL || bin < BINS, output + (row * BINS + bin.shared), bin.constant, value, floor);
    });
  }
}
