// Runs the generated passes over the tile.

// In place of a load or store stage: the values are in the tile, or stay there.
struct InTile {};

template <class Stage> constexpr bool IN_TILE = false;
template <> constexpr bool IN_TILE<InTile> = true;

// A stage in two steps: `prepare(row)` returns a function of the other arguments. The compiler then
// sees the work of a row once for a butterfly, rather than for each point, and takes less time.
template <class Prepare> struct ByRow {
  Prepare prepare;
};
template <class Prepare> DEVICE ByRow<Prepare> by_row(Prepare prepare) { return {prepare}; }

template <class Stage, class Row> struct OnRow {
  Stage& stage;
  Row row;

  template <class... Rest> DEVICE auto operator()(Rest... rest) const { return stage(row, rest...); }
};
template <class Stage, class Row> DEVICE OnRow<Stage, Row> on_row(Stage& stage, Row row) { return {stage, row}; }
template <class Prepare, class Row> DEVICE auto on_row(ByRow<Prepare>& stage, Row row) { return stage.prepare(row); }

// Point `r` of a butterfly. The points of a cluster's first pass are dealt to its blocks in runs.
template <class P> DEVICE Complex& point(const Tile& tile, Place place, int r) {
  constexpr int RUN = P::RADIX / P::BLOCKS;
  if constexpr (P::BLOCKS == 1) return tile[place.slot + r * P::SLOT_STEP];
  else return cluster_tile(r / RUN)[place.slot + r % RUN * P::SLOT_STEP];
}

// Whether point `r` is part of the row, rather than of Bluestein's padding. For most points the
// answer is known when compiling.
template <class P> DEVICE bool is_in_row(Place place, int r) {
  const int room = COMPLEX_LENGTH - r * P::INDEX_STEP;
  return !BLUESTEIN || P::LAST_INDEX < room || (room > 0 && place.index < room);
}

// Reads the first `count` butterflies at `places` from `load`, applies `work`, and writes them to
// `store`. Reading several small butterflies at once keeps enough loads in flight.
template <class P, int GROUP, class Load, class Work, class Store>
DEVICE void butterflies(const Tile& tile, const Place (&places)[GROUP], int count, Load load, Work work, Store store) {
  Complex values[GROUP][P::RADIX] = {};
#pragma unroll
  for (int g = 0; g < GROUP; g++) {
    if (g >= count) continue;
    const Place place = places[g];
    // Where rows overlap in memory, this shows the compiler the loads that they share.
    const auto read = on_row(load, P::ROW_STEP ? Point(places[0].row, g * P::ROW_STEP) : Point(place.row));
#pragma unroll
    for (int r = 0; r < P::RADIX; r++) {
      if constexpr (IN_TILE<Load>) values[g][r] = point<P>(tile, place, r);
      else if (is_in_row<P>(place, r)) values[g][r] = read(Point(place.index, r * P::INDEX_STEP));
    }
  }
#pragma unroll
  for (int g = 0; g < GROUP; g++) {
    if (g >= count) continue;
    const Place place = places[g];
    work(place, values[g]);
    const auto write = on_row(store, place.row);
#pragma unroll
    for (int r = 0; r < P::RADIX; r++) {
      if constexpr (IN_TILE<Store>) point<P>(tile, place, r) = values[g][r];
      else if (is_in_row<P>(place, r)) write(Point(place.index, r * P::INDEX_STEP), values[g][r]);
    }
  }
}

// Runs pass P. Each of its LEADS first butterflies leads a GROUP, whose members are the same
// butterfly of rows ROW_STEP apart, or else have numbers LEADS apart. Only the last may be missing.
template <class P, class Load, class Work, class Store>
DEVICE void sweep(const Tile& tile, Load load, Work work, Store store) {
  constexpr int LAST = P::GROUP - 1;
  // A pass that calls no stage may as well run over rows that don't exist.
  constexpr bool IS_PRIVATE = IN_TILE<Load> && IN_TILE<Store> && !P::CALLS_FILTER;
  const int rank = blockIdx.x % CLUSTER;
  // A block's tile exists only between the block's start and its end.
  if constexpr (P::BLOCKS > 1 && IN_TILE<Store>) meet_cluster();
#pragma unroll 1
  for (int first = 0; first < P::LEADS; first += THREADS) {
    const int lead = first + threadIdx.x;
    if (P::LEADS % THREADS != 0 && lead >= P::LEADS) break;
    const bool has_last = P::LEADS * P::GROUP == P::BUTTERFLIES || lead < P::BUTTERFLIES - LAST * P::LEADS;
    auto member = [&](int g) {
      const int number = P::ROW_STEP ? lead : lead + g * P::LEADS;
      Place place = P::place(tile, number + rank % P::BLOCKS * P::BUTTERFLIES);
      place.index += rank * P::INDEX_PER_BLOCK;
      place.entry += rank * P::ENTRIES_PER_BLOCK;
      place.row += g * P::ROW_STEP;
      place.slot += g * P::ROW_STEP * ROW_SLOTS;
      return place;
    };
    if (P::GROUP > 1 && (IS_PRIVATE || (tile.groups_loads && tile.has(ROWS - 1)))) {
      Place places[P::GROUP];
#pragma unroll
      for (int g = 0; g < P::GROUP; g++) places[g] = member(g < LAST || P::ROW_STEP || has_last ? g : 0);
      const bool is_whole = P::ROW_STEP ? P::ROW_STEP * P::GROUP == ROWS || places[LAST].row < ROWS : has_last;
      butterflies<P>(tile, places, is_whole ? P::GROUP : LAST, load, work, store);
    } else {
#pragma unroll 1
      for (int g = 0; g < (P::ROW_STEP || has_last ? P::GROUP : LAST); g++) {
        const Place place[] = {member(g)};
        if (tile.has(place->row)) butterflies<P>(tile, place, 1, load, work, store);
      }
    }
  }
  if constexpr (P::BLOCKS > 1 && IN_TILE<Load>) meet_cluster();
}

// Point r = high·STEP + low takes the product of the tabulated factors of `high·STEP` and `low`.
// An inverse pass reads them AGAIN: otherwise the compiler would hold those of the forward pass all
// the while, and spill.
template <class P, bool AGAIN = false> DEVICE void twiddle(const Tile& tile, Place place, Complex (&v)[P::RADIX]) {
  if constexpr (P::TWIDDLES > 1) {
    constexpr int STEP = P::TWIDDLE_STEP;
    auto tabulated = [&](int line) {
      const Complex* address = tile.column(place.entry) + P::TWIDDLE_TABLE + line * P::ENTRIES;
      return AGAIN ? read_again(address) : read_only(address);
    };
    Complex lows[STEP], high;
#pragma unroll
    for (int r = 1; r < P::RADIX; r++) {
      if (r < STEP) v[r] = v[r] * (lows[r] = tabulated(r - 1));
      else if (r % STEP == 0) v[r] = v[r] * (high = tabulated(STEP - 2 + r / STEP));
      else v[r] = v[r] * (high * lows[r % STEP]);
    }
  }
}

template <int RADIX> DEVICE void swap_all(Complex (&v)[RADIX]) {
#pragma unroll
  for (int r = 0; r < RADIX; r++) v[r] = swapped(v[r]);
}

// Passes FIRST to LAST, by decimation in frequency.
template <int FIRST, int LAST, class Load, class Store>
DEVICE void forward_passes(const Tile& tile, Load load, Store store) {
  using P = Pass<FIRST>;
  auto work = [&](Place place, Complex (&v)[P::RADIX]) {
    butterfly(v);
    twiddle<P>(tile, place, v);
  };
  if constexpr (FIRST == LAST) {
    sweep<P>(tile, load, work, store);
  } else {
    sweep<P>(tile, load, work, InTile{});
    barrier<P::BLOCKS>();
    forward_passes<FIRST + 1, LAST>(tile, InTile{}, store);
  }
}

// Undoes passes LAST down to FIRST, but for the scale.
template <int FIRST, int LAST, class Store> DEVICE void inverse_passes(const Tile& tile, Store store) {
  using P = Pass<LAST>;
  auto work = [&](Place place, Complex (&v)[P::RADIX]) {
    swap_all(v);
    twiddle<P, true>(tile, place, v);
    butterfly(v);
    swap_all(v);
  };
  if constexpr (FIRST == LAST) {
    sweep<P>(tile, InTile{}, work, store);
  } else {
    sweep<P>(tile, InTile{}, work, InTile{});
    barrier<Pass<LAST - 1>::BLOCKS>();
    inverse_passes<FIRST, LAST - 1>(tile, store);
  }
}

// Passes FIRST to LAST and back. `filter(place, r, value)` changes the spectrum in registers.
template <int FIRST, int LAST, class Load, class Filter, class Store>
DEVICE void convolution_passes(const Tile& tile, Load load, Filter filter, Store store) {
  using P = Pass<LAST>;
  auto work = [&](Place place, Complex (&v)[P::RADIX]) {
    butterfly(v);
#pragma unroll
    for (int r = 0; r < P::RADIX; r++) v[r] = swapped(filter(place, r, v[r]));
    butterfly(v);
    swap_all(v);
  };
  if constexpr (FIRST == LAST) {
    sweep<P>(tile, load, work, store);
  } else {
    forward_passes<FIRST, LAST - 1>(tile, load, InTile{});
    barrier<Pass<LAST - 1>::BLOCKS>();
    sweep<P>(tile, InTile{}, work, InTile{});
    barrier<Pass<LAST - 1>::BLOCKS>();
    inverse_passes<FIRST, LAST - 1>(tile, store);
  }
}

// What Rader's or Bluestein's convolution multiplies point `r` by, in pass P.
template <class P> DEVICE Complex filter_bin(const Tile& tile, Place place, int r) {
  return read_only(tile.column(place.entry) + FILTER_TABLE + r * P::ENTRIES);
}

template <class Load, class Store, int LAST = PASSES - 1>
DEVICE void rader(const Tile& tile, Load load, Store store) {
  forward_passes<0, 0>(tile, load, InTile{});
  __syncthreads();
  auto filter = [&](Place place, int r, Complex value) {
    const Complex product = value * filter_bin<Pass<LAST - 1>>(tile, place, r);
    if (r != 0 || place.entry != 0) return product;
    // Point 0 is outside the convolution. Adding it to bin 0 adds it to every output.
    Complex& zero = tile[place.slot + PRIME_ZERO_SLOT];
    const Complex point = zero;
    zero = point + value;
    return product + point;
  };
  convolution_passes<1, LAST - 1>(tile, InTile{}, filter, InTile{});
  using P = Pass<LAST>;
  if constexpr (P::RADIX > 1 || !IN_TILE<Store>) {
    __syncthreads();
    auto work = [&](Place place, Complex (&v)[P::RADIX]) {
      twiddle<P>(tile, place, v);
      butterfly(v);
    };
    sweep<P>(tile, InTile{}, work, store);
  }
}

template <class Load, class Store> DEVICE void bluestein(const Tile& tile, Load load, Store store) {
  auto chirped = [&](int row, int index) { return load(row, index) * tile.table(CHIRP_TABLE, index); };
  auto filter = [&](Place place, int r, Complex value) { return value * filter_bin<Pass<PASSES - 1>>(tile, place, r); };
  auto unchirp = [&](int row, int index, Complex value) {
    value = value * tile.table(CHIRP_TABLE, index);
    if constexpr (IN_TILE<Store>) tile[row * ROW_SLOTS + output_slot(tile, index)] = value;
    else store(row, index, value);
  };
  convolution_passes<0, PASSES - 1>(tile, chirped, filter, unchirp);
}

// The forward transform of COMPLEX_LENGTH points, by the recipe's algorithm.
template <class Load, class Store> DEVICE void forward(const Tile& tile, Load load, Store store) {
  if constexpr (RADER) rader(tile, load, store);
  else if constexpr (BLUESTEIN) bluestein(tile, load, store);
  else forward_passes<0, PASSES - 1>(tile, load, store);
}

// As `forward`. Where `is_quick`, the tile is full and `quick` gives what `load` would, with less
// work. Only the first pass is compiled twice.
template <class Quick, class Load, class Store>
DEVICE void forward(const Tile& tile, bool is_quick, Quick quick, Load load, Store store) {
  if constexpr (RADER || BLUESTEIN || PASSES == 1) {
    forward(tile, load, store);
  } else {
    Tile plain = tile;
    plain.groups_loads = false;
    if (is_quick) forward_passes<0, 0>(Tile(tile.tables, ROWS), quick, InTile{});
    else forward_passes<0, 0>(plain, load, InTile{});
    barrier<Pass<0>::BLOCKS>();
    forward_passes<1, PASSES - 1>(tile, InTile{}, store);
  }
}
