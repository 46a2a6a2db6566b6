// The loops of a map. The generated kernel calls one of the `visit` functions with two lambdas:
// `evaluate(point, team)` gives the stage's value, and `store(point, value)` writes it.
//
// Before this come Index and Unsigned, which have 32 or 64 bits, and RANK, UNROLL, THREADS and TILE.
// A stage with several outputs has one value that holds them all.

constexpr int CLUSTER = 1;

// Copying the whole element first makes it one load.
template <class To, class From> DEVICE To load(const From* array, Index offset, bool is_inside) {
  const From stored = array[is_inside ? offset : 0];
  return is_inside ? Cast<To>::from(stored) : To{};
}

struct Point {
  Index at[RANK];
};

// Strides may be negative, so the sum wraps around.
template <int N> DEVICE Unsigned offset_of(const Point& point, const Vector<Index, N>& strides) {
  Unsigned offset = 0;
#pragma unroll
  for (int d = 0; d < RANK; d++) offset += Unsigned(point.at[d]) * Unsigned(strides[d]);
  return offset;
}

DEVICE unsigned high_product(unsigned a, unsigned b) { return __umulhi(a, b); }
DEVICE unsigned long long high_product(unsigned long long a, unsigned long long b) { return __umul64hi(a, b); }

// The extents that threads are numbered over. While the top bit of `i` is clear, `i / extents[d]` is
// `(high_product(i, multipliers[d]) + i) >> shifts[d]`.
struct Grid {
  Vector<Unsigned, RANK> extents, multipliers, shifts;
  Unsigned count;

  // The point of a row-major number. Past the end it is the last point, so that loads need no branch.
  DEVICE Point locate(Unsigned number) const {
    Point point;
    number = min(number, count - 1);
#pragma unroll
    for (int d = RANK - 1; d > 0; d--) {
      const Unsigned quotient = (high_product(number, multipliers[d]) + number) >> unsigned(shifts[d]);
      point.at[d] = number - quotient * extents[d];
      number = quotient;
    }
    point.at[0] = number;
    return point;
  }
};

// The threads that share one result of a reduction. They are `1 << shift` apart.
struct Team {
  unsigned size = 1, shift = 0;

  DEVICE Index member() const { return threadIdx.x >> shift & (size - 1); }

  // Member 0 gets the total.
  template <class Reducer, class T> DEVICE T total(T value) const {
    T* const values = reinterpret_cast<T*>(shared_memory);
    for (unsigned half = size / 2; half > 0; half /= 2) {
      if (member() >= half && member() < 2 * half) values[threadIdx.x] = value;
      __syncthreads();
      if (member() < half) value = Reducer::combine(value, values[threadIdx.x + (half << shift)]);
    }
    return value;
  }
};

// Evaluates all of a thread's points before it stores any, so that their loads overlap.
template <int COUNT, class Evaluate, class Store>
DEVICE void run(const Point (&points)[COUNT], const bool (&exists)[COUNT], Evaluate evaluate, Store store) {
  decltype(evaluate(points[0], Team{})) values[COUNT];
#pragma unroll
  for (int i = 0; i < COUNT; i++) values[i] = evaluate(points[i], Team{});
#pragma unroll
  for (int i = 0; i < COUNT; i++) {
    if (exists[i]) store(points[i], values[i]);
  }
}

// If `step` is zero, the grid is over the elements, and each is located by itself.
//
// Otherwise its last axis is over the threads of a row of `width` elements. A thread takes elements
// `step` apart in one row, and so works out only once what depends on the row. A long row is cut into
// pieces of UNROLL steps, for which `piece_mask` has the bits of the piece's number.
template <class Evaluate, class Store>
DEVICE void visit(const Grid& grid, Index width, Index step, Index piece_mask, Evaluate evaluate, Store store) {
  Point points[UNROLL];
  bool exists[UNROLL];
  if (step == 0) {
#pragma unroll
    for (int i = 0; i < UNROLL; i++) {
      const Unsigned number = (Unsigned(blockIdx.x) * UNROLL + i) * THREADS + threadIdx.x;
      points[i] = grid.locate(number), exists[i] = number < grid.count;
    }
    run(points, exists, evaluate, store);
  } else {
    const Unsigned number = Unsigned(blockIdx.x) * THREADS + threadIdx.x;
    if (number >= grid.count) return;
    const Point own = grid.locate(number);
    const Index first = own.at[RANK - 1] + (own.at[RANK - 1] & piece_mask) * (UNROLL - 1);
#pragma unroll
    for (int i = 0; i < UNROLL; i++) {
      points[i] = own, points[i].at[RANK - 1] = min(first + i * step, width - 1), exists[i] = first + i * step < width;
    }
    run(points, exists, evaluate, store);
  }
}

// The input runs along Y and the output along X, so a block turns a square over in shared memory.
// The grid is over the squares.
template <class Evaluate, class Store>
DEVICE void visit_tiles(const Grid& grid, Index width, Index height, Evaluate evaluate, Store store) {
  constexpr int X = RANK - 1, Y = RANK - 2, ROWS = THREADS / TILE;
  const Point square = grid.locate(blockIdx.x);
  const Index left = square.at[X] * TILE, top = square.at[Y] * TILE;
  const int lane = threadIdx.x % TILE, row = threadIdx.x / TILE;
  auto point_at = [&](int x, int y) {
    Point point = square;
    point.at[X] = min(left + x, width - 1), point.at[Y] = min(top + y, height - 1);
    return point;
  };
  using Value = decltype(evaluate(square, Team{}));
  Value values[TILE / ROWS], *const tile = reinterpret_cast<Value*>(shared_memory);
#pragma unroll
  for (int i = 0; i < TILE / ROWS; i++) values[i] = evaluate(point_at(row + i * ROWS, lane), Team{});
#pragma unroll
  for (int i = 0; i < TILE / ROWS; i++) tile[(row + i * ROWS) * (TILE + 1) + lane] = values[i];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < TILE / ROWS; i++) {
    const int y = row + i * ROWS;
    if (left + lane < width && top + y < height) store(point_at(lane, y), tile[lane * (TILE + 1) + y]);
  }
}

// A team for each element of the grid.
template <class Evaluate, class Store> DEVICE void visit_teams(const Grid& grid, Team team, Evaluate evaluate, Store store) {
  const unsigned below = threadIdx.x & ((1 << team.shift) - 1), above = threadIdx.x / (team.size << team.shift);
  const Unsigned number = Unsigned(blockIdx.x) * (THREADS / team.size) + (above << team.shift | below);
  const Point point = grid.locate(number);
  const auto value = evaluate(point, team);
  if (number < grid.count && team.member() == 0) store(point, value);
}
