// Lets a kernel's source build for the host, for tests. Each thread of a block is a fibre that runs
// until its next barrier.
#include <math.h>
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __cluster_dims__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

using std::max;
using std::min;

#define __builtin_assume(condition) ((condition) ? void() : std::abort())

struct float2 { float x, y; };
struct double2 { double x, y; };
struct Index3 { unsigned x = 0, y = 0, z = 0; };
static Index3 threadIdx, blockIdx, blockDim, gridDim;
// In place of the kernel's `extern` array, a pointer to the running block's memory.
unsigned char (*running_block_memory)[];
#define shared_memory (*running_block_memory)

template <class T> T __ldg(const T* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}
template <class T> T __ldca(const T* address) { return __ldg(address); }
template <class T> T __ldcs(const T* address) { return __ldg(address); }
template <class T> void __stcs(T* address, T value) { std::memcpy(address, &value, sizeof value); }
inline unsigned atomicAdd(unsigned* address, unsigned value) { return std::exchange(*address, *address + value); }
template <class T> void sincospi(T x, T* sine, T* cosine) { *sine = sin(M_PIl * x), *cosine = cos(M_PIl * x); }
inline void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
inline float __uint_as_float(unsigned bits) { return __ldg(reinterpret_cast<float*>(&bits)); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (unsigned __int128)a * b >> 64; }

namespace host {
constexpr size_t STACK_BYTES = 1 << 17, SHARED_BYTES = 1 << 18;
constexpr unsigned char POISON = 0xff;
enum class State { Ready, AtShuffle, AtClusterBarrier, Finished };
struct Fibre {
  ucontext_t context;
  State state;
};
static ucontext_t scheduler;
static Fibre* running;
static std::function<void()> body;
static std::vector<unsigned char> cluster_memory;

static void run_thread() {
  body();
  running->state = State::Finished;
}

static void wait(State state) {
  running->state = state;
  swapcontext(&running->context, &scheduler);
}

static bool are_together(Fibre* fibres, unsigned count) {
  return std::all_of(fibres, fibres + count, [&](Fibre& fibre) { return fibre.state == fibres->state; });
}

// Runs a block to its end or to a cluster barrier, a warp at a time. Returns false if its threads
// part ways.
static bool advance(Fibre* block, bool backwards) {
  do {
    for (unsigned turn = 0; turn < blockDim.x; turn += 32) {
      const unsigned first = backwards ? blockDim.x - 32 - turn : turn;
      do {
        for (unsigned lane = 0; lane < 32; lane++) {
          threadIdx.x = first + (backwards ? 31 - lane : lane);
          running = block + threadIdx.x;
          swapcontext(&scheduler, &running->context);
        }
        if (!are_together(block + first, 32)) return false;
      } while (block[first].state == State::AtShuffle);
    }
    if (!are_together(block, blockDim.x)) return false;
  } while (block->state == State::Ready);
  return true;
}

static bool run_cluster(unsigned first_block, unsigned size, char* stacks) {
  std::vector<Fibre> fibres(size * blockDim.x);
  for (Fibre& fibre : fibres) {
    getcontext(&fibre.context);
    fibre.context.uc_stack.ss_sp = std::exchange(stacks, stacks + STACK_BYTES);
    fibre.context.uc_stack.ss_size = STACK_BYTES;
    fibre.context.uc_link = &scheduler;
    makecontext(&fibre.context, run_thread, 0);
  }
  // Every other cluster runs backwards, so that a missing barrier shows in one order or the other.
  const bool backwards = first_block / size % 2;
  while (fibres[0].state != State::Finished) {
    for (unsigned turn = 0; turn < size; turn++) {
      const unsigned rank = backwards ? size - 1 - turn : turn;
      blockIdx.x = first_block + rank;
      running_block_memory = reinterpret_cast<unsigned char (*)[]>(&cluster_memory[rank * SHARED_BYTES]);
      if (!advance(&fibres[rank * blockDim.x], backwards)) return false;
    }
  }
  return true;
}

template <class... Parameters, size_t... I>
void call(void (*kernel)(Parameters...), void** arguments, std::index_sequence<I...>) {
  kernel(*static_cast<Parameters*>(arguments[I])...);
}

// Returns false if a block misuses barriers or writes past its shared memory.
template <class... Parameters>
bool launch(void (*kernel)(Parameters...), unsigned blocks, unsigned cluster, unsigned threads, size_t shared_bytes,
            void** arguments) {
  body = [&] { call(kernel, arguments, std::index_sequence_for<Parameters...>{}); };
  gridDim.x = blocks, blockDim.x = threads;
  const std::unique_ptr<char[]> stacks(new char[cluster * threads * STACK_BYTES]);
  for (unsigned first = 0; first < blocks; first += cluster) {
    cluster_memory.assign(cluster * SHARED_BYTES, POISON);
    if (!run_cluster(first, cluster, stacks.get())) return false;
    for (size_t byte = 0; byte < cluster_memory.size(); byte++) {
      if (byte % SHARED_BYTES >= shared_bytes && cluster_memory[byte] != POISON) return false;
    }
  }
  return true;
}
}  // namespace host

inline void __syncthreads() { host::wait(host::State::Ready); }
template <class T> T __shfl_xor_sync(unsigned, T value, int mask) {
  static T lanes[1024];
  lanes[threadIdx.x] = value;
  host::wait(host::State::AtShuffle);
  value = lanes[threadIdx.x ^ mask];
  host::wait(host::State::AtShuffle);
  return value;
}
inline void __cluster_barrier_arrive() {}
inline void __cluster_barrier_wait() { host::wait(host::State::AtClusterBarrier); }
inline void* __cluster_map_shared_rank(void*, unsigned rank) { return &host::cluster_memory[rank * host::SHARED_BYTES]; }
