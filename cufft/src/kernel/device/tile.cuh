// The tile: the rows that a block holds in shared memory, and access to the memory around it.

#if CLUSTERED
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS) __cluster_dims__(CLUSTER, 1, 1)
#else
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
#endif

using Complex = ComplexOf<Real>;

DEVICE Complex widened(Real value) { return {value, 0}; }
DEVICE Complex widened(Complex value) { return value; }
DEVICE Complex times_i(Complex a) { return {-a.im, a.re}; }

// Swapping the parts before and after a forward transform makes it an inverse one, at no cost.
template <bool SWAP = true> DEVICE Complex swapped(Complex a) { return SWAP ? Complex{a.im, a.re} : a; }

// The type that CUDA's caching loads and stores take for a number of this size and alignment.
template <int SIZE, int ALIGNMENT> struct Word { using Type = void; };
template <> struct Word<1, 1> { using Type = unsigned char; };
template <> struct Word<2, 2> { using Type = unsigned short; };
template <> struct Word<4, 4> { using Type = float; };
template <> struct Word<8, 8> { using Type = float2; };
template <> struct Word<16, 16> { using Type = double2; };
template <class T> using WordOf = typename Word<sizeof(T), alignof(T)>::Type;

template <class To, class From> DEVICE To bits_as(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Reads memory that nothing writes while the kernel runs, so the load can move ahead of stores.
template <class T> DEVICE T read_only(const T* address) {
  if constexpr (sizeof(T) != alignof(T)) return *address;
  else return bits_as<T>(__ldg(reinterpret_cast<const WordOf<T>*>(address)));
}
DEVICE Real read_only(const Real* address) { return __ldg(address); }
DEVICE Complex read_only(const Complex* address) {
  const Pair value = __ldg(reinterpret_cast<const Pair*>(address));
  return {value.x, value.y};
}

// A load that the compiler can't replace by the result of an earlier one.
DEVICE Complex read_again(const Complex* address) {
  const Pair value = __ldca(reinterpret_cast<const Pair*>(address));
  return {value.x, value.y};
}

// Reads what is not needed again. The cache evicts it first.
template <class T> DEVICE T read_once(const T* address) {
  if constexpr (sizeof(T) != alignof(T)) return *address;
  else return bits_as<T>(__ldcs(reinterpret_cast<const WordOf<T>*>(address)));
}

// Writes a result that this kernel is finished with. The cache evicts it first, and so keeps what
// was prefetched.
template <class T> DEVICE void write_once(T* address, T value) {
  if constexpr (sizeof(T) != alignof(T)) *address = value;
  else __stcs(reinterpret_cast<WordOf<T>*>(address), bits_as<WordOf<T>>(value));
}

// Hides where an address came from. The compiler then does not work it out again for each use, nor
// read a table once ahead of a loop and spill it.
template <class T> DEVICE T* afresh(T* address) {
#ifdef __CUDA_ARCH__
  asm volatile("" : "+l"(address));
#endif
  return address;
}

// Memory that a kernel may read.
struct Range {
  const void *begin, *end;
};

// Starts to fetch `bytes` from `start` into the L2 cache, where the device can, if they lie in `range`.
DEVICE void prefetch_bytes(const void* start, unsigned long long bytes, Range range) {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ >= 12
  if (threadIdx.x != 0) return;
  const unsigned long long address = (unsigned long long)start;
  const unsigned long long from = (address + 15) & ~15ull, to = (address + bytes + 15) & ~15ull;
  if ((unsigned long long)range.begin <= from && from < to && to <= (unsigned long long)range.end) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(unsigned(to - from)));
  }
#endif
}

// Prefetches the input of the block that is PREFETCH_DISTANCE ahead. The input of this block (or of
// its cluster) starts at `own`, and that of the next one at `own + step`.
template <class T> DEVICE void prefetch(const T* own, long long step, Range range) {
  const unsigned long long share = step * sizeof(T) / CLUSTER;
  prefetch_bytes((const char*)own + (PREFETCH_DISTANCE + blockIdx.x % CLUSTER) * share, share, range);
}

// The shared memory that the problem reserved for its stages, aligned to 16 bytes.
template <class T> DEVICE T* stage_memory() {
  return reinterpret_cast<T*>(shared_memory + (TILE_SLOTS * sizeof(Complex) + 15) / 16 * 16);
}

// The tile of block `rank` of this block's cluster.
DEVICE Complex* cluster_tile(int rank) {
#if CLUSTERED
  return static_cast<Complex*>(__cluster_map_shared_rank(shared_memory, rank));
#else
  return reinterpret_cast<Complex*>(shared_memory);
#endif
}

// A barrier for the block, or for its whole cluster if BLOCKS is above 1.
template <int BLOCKS> DEVICE void barrier() {
#if CLUSTERED
  if constexpr (BLOCKS > 1) {
    __cluster_barrier_arrive();
    __cluster_barrier_wait();
    return;
  }
#endif
  __syncthreads();
}

// Waits until every block of the cluster gets here. It does not make their writes visible.
DEVICE void relaxed_cluster_barrier() {
#if CLUSTERED && __CUDACC_VER_MAJOR__ >= 12
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
#else
  barrier<CLUSTER>();
#endif
}

// An index, split into a part that all points of a butterfly share and a compile-time constant. A
// stage that takes a Point instead of an `int` computes one address for the whole butterfly, and
// reaches each point by an immediate offset.
struct Point {
  int shared, constant;

  DEVICE Point(int shared, int constant = 0) : shared(shared), constant(constant) {}
  DEVICE operator int() const { return shared + constant; }
  DEVICE Point plus(int step) const { return {shared, constant + step}; }
  DEVICE Point mirrored(int end) const { return {end - shared, -constant}; }
  template <class T> DEVICE T* in(T* array) const { return array + shared + constant; }
};

// A block's access to its rows in shared memory, and to the constant tables in device memory.
struct Tile {
  const Complex* tables;
  // How many of the block's ROWS rows exist. No stage is called for the others.
  int rows;
  // Whether a thread may load a whole group of butterflies at once. That is faster, but more code.
  bool loads_in_groups = true;
  // Whether the compiler is told the range of each index. It then drops most tests against a bound.
  bool knows_indices = false;

  // `remaining` counts the rows from this block's first to the last of all; it is at least 1.
  DEVICE Tile(const Complex* tables, long long remaining)
      : tables(tables), rows(remaining < ROWS ? int(remaining) : ROWS) {}

  DEVICE bool has(int row) const { return ROWS == 1 || row < rows; }
  DEVICE Complex& operator[](int slot) const { return reinterpret_cast<Complex*>(shared_memory)[slot]; }
  DEVICE Complex table(int start, Point index) const { return read_only(index.in(tables) + start); }
  // `tables + entry`. The empty asm keeps the compiler from rearranging the sum, so constants that
  // are added later become immediate offsets.
  DEVICE const Complex* table_address(int entry) const {
    const Complex* address = tables + entry;
#ifdef __CUDA_ARCH__
    asm("" : "+l"(address));
#endif
    return address;
  }
  // Looks up a slot in one of the tables of Rader's permutation.
  DEVICE int tabulated_slot(int start, int index) const {
    return __ldg(reinterpret_cast<const unsigned short*>(tables + start) + index);
  }
};

// Where point 0 of a butterfly is.
struct Place {
  int row;    // Which of the block's rows.
  int slot;   // Its position in the tile.
  int index;  // Its index in the row, as stages see it.
  int entry;  // Its position in the pass's table.
};

template <int NUMBER> struct Pass;
