// The kernel of passes that are paired through the L2 cache. `run_pass` has them, and `blocks_of` tells
// how many blocks each takes for a group.
//
// Each round of blocks takes one group of planes through the first pass, the group LAG before it through
// the second, and so on. `counters` starts as zeros: [0] hands out tickets, and [1 + g] counts the
// blocks that have finished with group g.

// Publishes the block's writes. A barrier comes first.
DEVICE void count_finished(unsigned* counter) {
#ifdef __CUDA_ARCH__
  asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
#else
  ++*counter;
#endif
}

DEVICE unsigned finished(const unsigned* counter) {
#ifdef __CUDA_ARCH__
  unsigned count;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(count) : "l"(counter) : "memory");
  return count;
#else
  return *counter;
#endif
}

// What the block with a ticket does.
struct Turn {
  int pass = 0, group;
  // Its number among the blocks of its pass and group, and the blocks of the passes before.
  unsigned block, earlier_blocks = 0;

  DEVICE Turn(unsigned ticket) : block(ticket % ROUND) {
#pragma unroll
    for (int earlier = 0; earlier < PASSES - 1; earlier++) {
      if (pass == earlier && block >= blocks_of(earlier)) pass++, block -= blocks_of(earlier), earlier_blocks += blocks_of(earlier);
    }
    group = int(ticket / ROUND) - pass * LAG;
  }
};

extern "C" __global__ void __launch_bounds__(pass0::THREADS, pass0::RESIDENT_BLOCKS) paired_passes(PARAMETERS) {
  unsigned* const counters = reinterpret_cast<unsigned*>(counter_pairs);
  const int groups = (planes + GROUP - 1) / GROUP;
  // CUDA may start blocks in any order. With tickets, a block waits only for blocks that have started.
  unsigned& shared_ticket = *reinterpret_cast<unsigned*>(&pass0::Tile(nullptr, 1)[TICKET_SLOT]);
  if (threadIdx.x == 0) {
    const Turn turn(shared_ticket = atomicAdd(counters, 1));
    if (turn.pass > 0 && turn.group >= 0 && turn.group < groups) {
      while (finished(counters + 1 + turn.group) < turn.earlier_blocks) {}
    }
  }
  __syncthreads();
  const Turn turn(shared_ticket);
  if (turn.group < 0 || turn.group >= groups) return;
  const long long first_plane = (long long)turn.group * GROUP;
  run_pass(ARGUMENTS, turn.pass, turn.block, first_plane, min(first_plane + GROUP, planes));
  if (turn.pass == PASSES - 1) return;
  __syncthreads();
  if (threadIdx.x == 0) count_finished(counters + 1 + turn.group);
}
