// One pass over an array: each row is loaded, padded, transformed, cropped and stored. The constants
// before this describe the transform, and `transform_rows` after it has the stages.

// The first row of a block, and the end of those that it may take.
struct Span {
  long long first, end;
};

// The span of the block with this number, among those that share the rows from `start` to `end`. Unless
// RUN is zero, they start afresh after each RUN rows. TURN blocks take the same part of each of REPEATS
// runs, before any takes the next part.
DEVICE Span span_of(unsigned block, long long start, long long end) {
  if constexpr (RUN == 0) return {start + (long long)block * ROWS, end};
  const unsigned turn = block / TURN;
  start += (REPEATS == 1 ? turn : turn % REPEATS) * RUN;
  block = block % TURN + (REPEATS == 1 ? 0 : turn / REPEATS * TURN);
  return {start + (long long)block * ROWS, min(start + RUN, end)};
}

// The rows of one block, in an array of T.
template <class Array, class T> struct Rows {
  using Offset = typename Array::Offset;
  Array array;
  T* start;
  long long first;

  // `extra` is what computed indices add. The constant parts become the instruction's own offset.
  DEVICE T* at(int row, Point x, Point y, Offset extra) const {
    const Offset shared = x.shared * array.step() + y.shared * array.pitch() + extra;
    const Offset constant = x.constant * array.step() + y.constant * array.pitch();
    if constexpr (Array::IS_FLAT) return start + (row * array.distance() + shared) + constant;
    else return start + array.row_offset(first + row) + shared + constant;
  }

  // An index that is out of range may wrap around here. Its address is never followed.
  static DEVICE Offset offset(Index index, long long stride) { return (unsigned long long)index * stride; }

  // Whether entries 2m and 2m + 1 of every row can be accessed as one.
  DEVICE bool has_pairs() const { return array.has_even_rows() && (unsigned long long)start % (2 * sizeof(T)) == 0; }
};

// In a flat array, the rows of each block are evenly spaced.
template <class Array, class T> DEVICE Rows<Array, T> rows_of(Array array, T* origin, long long first) {
  return {array, origin + (Array::IS_FLAT ? array.row_offset(first) : 0), first};
}

template <class Array> DEVICE Index offset_of(Array array, long long first, int row) {
  return Array::IS_FLAT ? Index(array.row_offset(first)) + row * array.distance() : array.row_offset(first + row);
}

template <class T> DEVICE const ComplexOf<T>* as_pair(const T* address) { return reinterpret_cast<const ComplexOf<T>*>(address); }
template <class T> DEVICE ComplexOf<T>* as_pair(T* address) { return reinterpret_cast<ComplexOf<T>*>(address); }

enum Reader { Plain, ReadOnly, Streaming };

template <Reader READER, class To, class From> DEVICE To get(bool does, const From* address) {
  From stored = {};
  if (does) stored = READER == Plain ? *address : READER == ReadOnly ? read_only(address) : read_once(address);
  return Cast<To>::from(stored);
}

template <class To, class From> DEVICE void put(To* address, From value) {
  if (STAYS_CACHED) *address = Cast<To>::from(value);
  else write_once(address, Cast<To>::from(value));
}

// `root(x · factor, period)` in a load stage, as a product of two roots. Each is the same for several points
// of a butterfly, so the compiler works out far fewer of them.
template <class Complex> DEVICE Complex root_at(Point x, Index factor, Index period) {
  const int near = x.constant % (4 * Pass<0>::INDEX_STEP);
  const Complex far = root<Complex>((x.shared + (x.constant - near)) * factor, period);
  if (near == 0) return far;
  return far * (near > 0 ? root<Complex>(near * factor, period) : conj(root<Complex>(-near * factor, period)));
}

// The part of a transform that a stage has: `len` × `lines` entries, from (`left`, `top`).
struct Bounds {
  int len, lines, left, top;
};

// A point of a row, or of a matrix. The first and last passes of a matrix run down its columns, so the
// points of their butterflies are whole rows apart.
struct Coordinates {
  Point x, y;

  DEVICE Coordinates(int index) : Coordinates(Point(index)) {}
  DEVICE Coordinates(Point index) : x(index), y(0) {
    if (HEIGHT == 1) return;
    if (index.constant % LENGTH != 0) index = int(index);
    x = int(unsigned(index.shared) % LENGTH), y = {int(unsigned(index.shared) / LENGTH), index.constant / LENGTH};
  }
};

// Makes a DCT or DST orthogonal. Side 0 is the input.
template <int SIDE> DEVICE Real weighted(int x, Real value) {
  constexpr Real FIRST = FIRST_WEIGHTS[SIDE], LAST = LAST_WEIGHTS[SIDE];
  if (FIRST != 1 && x == 0) value *= FIRST;
  if (LAST != 1 && x == POINTS - 1) value *= LAST;
  return value;
}

// Types I to IV, with the sine transforms as cosine ones of mirrored or alternating rows.
template <int TYPE, class Load, class Store>
DEVICE void trigonometric(const Tile& tile, const Complex* phases, Load load, Store store) {
  constexpr int N = POINTS;
  auto sign = [](int i, Real value) { return IS_SINE && i % 2 ? -value : value; };
  auto mirror = [](int i) { return IS_SINE ? N - 1 - i : i; };
  // Makhoul's order: the even samples, then the odd ones backwards.
  auto folded = [](int i) { return 2 * i < N ? 2 * i : 2 * (N - i) - 1; };
  auto phase = [&](int k) { return read_only(phases + k); };

  if constexpr (TYPE == 1) {
    auto extended = [&](int row, int i) {
      const int j = i <= LENGTH / 2 ? i : LENGTH - i;
      if (!IS_SINE) return load(row, j);
      return j == 0 || j == N + 1 ? Real(0) : i == j ? -load(row, j - 1) : load(row, j - 1);
    };
    real_forward(tile, extended, [&](int row, int k, Complex value) {
      if (!IS_SINE) store(row, k, value.re);
      else if (k > 0 && k <= N) store(row, k - 1, value.im);
    });
  } else if constexpr (TYPE == 2) {
    auto sample = [&](int row, int i) { return sign(folded(i), load(row, folded(i))); };
    real_forward(tile, sample, [&](int row, int k, Complex value) {
      value = value * phase(k);
      store(row, mirror(k), value.re);
      if (k > 0 && 2 * k < N) store(row, mirror(N - k), -value.im);
    });
  } else {
    // These outputs are scattered, so they meet in shared memory and leave in order.
    auto staged = [](int row, int i) -> Real& { return stage_memory<Real>()[row * (N | 1) + i]; };
    auto sample = [&](int row, int i) { return load(row, mirror(i)); };
    if constexpr (TYPE == 3) {
      auto bin = [&](int row, int k) { return conj(Complex{sample(row, k), k ? sample(row, N - k) : 0} * phase(k)); };
      real_inverse(tile, bin, [&](int row, int i, Real value) { staged(row, folded(i)) = value; });
    } else if constexpr (N % 2 == 0) {
      transform<false>(
          tile, [&](int row, int i) { return Complex{sample(row, 2 * i), sample(row, N - 1 - 2 * i)} * phase(i); },
          [&](int row, int k, Complex value) {
            value = value * phase(LENGTH + k);
            staged(row, 2 * k) = value.re;
            staged(row, N - 1 - 2 * k) = -value.im;
          });
    } else {
      // Folding turns 2n + 1 into 4i + 1, or into 4N less that, which negates the cosine.
      transform<false>(
          tile, [&](int row, int i) { return phase(i) * (2 * i < N ? sample(row, folded(i)) : -sample(row, folded(i))); },
          [&](int row, int k, Complex value) { staged(row, k) = (value * phase(LENGTH + k)).re; });
    }
    __syncthreads();
    for_each<N>(tile, [&](int row, int i) { store(row, i, sign(i, staged(row, i))); });
  }
}

// A real transform in two dimensions, which is computed in full as a complex one.
template <Kind K, class Load, class Store> DEVICE void real_matrix(const Tile& tile, Load load, Store store) {
  auto load_point = [&](int row, Coordinates at) {
    if constexpr (K == REAL_INVERSE) {
      // The real part of the result is the same if the missing bins are zero, and their mirrors double.
      return 2 * at.x > LENGTH ? Complex{} : load(row, at.x, at.y) * Real(at.x == 0 || 2 * at.x == LENGTH ? 1 : 2);
    } else {
      return widened(load(row, at.x, at.y));
    }
  };
  transform<K == REAL_INVERSE>(tile, load_point, [&](int row, Coordinates at, Complex value) {
    if constexpr (K == REAL_INVERSE) store(row, at.x, value.re, at.y);
    else if (2 * at.x <= LENGTH) store(row, at.x, value, at.y);
  });
}

// Bluestein's algorithm, with the three rows of `factors` that chirp.rs describes.
template <class Input, class Output, class Load, class Store>
DEVICE void chirp(const Tile& tile, const Complex* factors, Load load, Store store) {
  constexpr bool READS_REALS = sizeof(Input) == sizeof(Real), WRITES_REALS = sizeof(Output) == sizeof(Real);
  auto before = [&](int row, Point x) {
    Input value = load(row, x);
    // An inverse real transform ignores the imaginary part of bin 0.
    if constexpr (WRITES_REALS && !READS_REALS) value.im = x == 0 ? 0 : value.im;
    return read_only(x.in(factors + LENGTH)) * value;
  };
  auto multiply = [&](int, Point bin, Complex value) { return value * read_only(bin.in(factors)); };
  convolve(tile, before, multiply, [&](int row, Point x, Complex value) {
    value = value * read_only(x.in(factors + 2 * LENGTH));
    if constexpr (WRITES_REALS) store(row, x, value.re);
    else store(row, x, Complex{value.re, READS_REALS && x == 0 ? 0 : value.im});
  });
}

template <Kind K, class Input, class Output, class Load, class LoadPair, class Multiply, class Store, class StorePair>
DEVICE void run(const Tile& tile, const Complex* factors, Bounds given, Bounds kept, Load load_stage, LoadPair load_pair_stage,
                bool loads_pairs, Multiply multiply, Store store_stage, StorePair store_pair_stage, bool stores_pairs) {
  auto is_given = [&](int x, int y = 0) { return (!PADS_ROWS || x < given.len) && (!PADS_COLUMNS || y < given.lines); };
  auto is_kept = [&](int x, int y = 0) {
    return (!CROPS_ROWS || (x >= kept.left && x < kept.left + kept.len)) && (!CROPS_COLUMNS || (y >= kept.top && y < kept.top + kept.lines));
  };
  auto load = [&](int row, Point x, Point y = 0) {
    const Input value = load_stage(row, x, y, is_given(x, y));
    return is_given(x, y) ? value : Input{};
  };
  auto store = [&](int row, Point x, Output value, Point y = 0) {
    if (is_kept(x, y)) store_stage(row, {x.shared - kept.left, x.constant}, {y.shared - kept.top, y.constant}, value);
  };

  if constexpr (K == CHIRP) {
    chirp<Input, Output>(tile, factors, load, store);
  } else if constexpr (K == TRIGONOMETRIC) {
    trigonometric<VARIANT>(
        tile, factors, [&](int row, int x) { return weighted<0>(x, load(row, x)); },
        [&](int row, int x, Real value) { store(row, x, weighted<1>(x, value)); });
  } else if constexpr (K == FORWARD || K == INVERSE) {
    auto load_point = [&](int row, Coordinates at) { return widened(load(row, at.x, at.y)); };
    auto store_point = [&](int row, Coordinates at, Complex value) { store(row, at.x, value, at.y); };
    if constexpr (FILTERS) {
      constexpr bool SWAPS = K == INVERSE;
      convolve(
          tile, [&](int row, Coordinates at) { return swapped<SWAPS>(load_point(row, at)); },
          [&](int row, Coordinates at, Complex value) { return swapped<SWAPS>(multiply(row, at.x, at.y, swapped<SWAPS>(value))); },
          [&](int row, Coordinates at, Complex value) { store_point(row, at, swapped<SWAPS>(value)); });
    } else {
      transform<K == INVERSE>(tile, load_point, store_point);
    }
  } else if constexpr (HEIGHT > 1) {
    real_matrix<K>(tile, load, store);
  } else {
    // These two move entries 2m and 2m + 1 of a real row.
    auto load_pair = [&](int row, Point m) {
      const Point x(2 * m.shared, 2 * m.constant);
      if (!loads_pairs || given.len % 2 != 0) return Complex{widened(load(row, x)).re, widened(load(row, x.plus(1))).re};
      const Complex pair = load_pair_stage(row, x, 0, is_given(x));
      return is_given(x) ? pair : Complex{};
    };
    auto store_pair = [&](int row, Point m, Complex pair) {
      const Point x(2 * m.shared, 2 * m.constant);
      if (!stores_pairs || (kept.left | kept.len) % 2 != 0) store(row, x, Output{pair.re}), store(row, x.plus(1), Output{pair.im});
      else if (is_kept(x)) store_pair_stage(row, {x.shared - kept.left, x.constant}, 0, pair.re, pair.im);
    };
    if constexpr (FILTERS) {
      real_convolve(tile, load_pair, [&](int row, int bin, Complex value) { return multiply(row, bin, 0, value); }, store_pair);
    } else if constexpr (K == REAL_FORWARD) {
      real_forward(tile, load, load_pair, store);
    } else {
      real_inverse(tile, load, store, store_pair);
    }
  }
}
