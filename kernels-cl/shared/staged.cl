// gpu: reductions of single columns. The order of a sum leaves one work-item nothing to do in
// parallel, and runs differ in length. So a work-group cuts all its runs into blocks of FAN terms,
// and shares those out evenly, GROUP in a round:
//
// 1. Each run's own work-item lists its blocks in local memory.
// 2. Each work-item joins the terms of one block, left to right, and leaves the result there.
// 3. Each run's own work-item joins the results of its blocks, in the order of the tree.
//
// The kernel's file defines `join_block` and `join_terms` (leaves.cl), for a mode whose partial is
// only a value. It defines STAGED_VECTORS, the local memory that `join_block` wants for each block.

#define JOINS_OWN_LEAVES

#include "shared/group.cl"
#include "shared/tree.cl"

typedef struct {
  // Each block's position, above six bits with its number of terms.
  long blocks[GROUP];
  Numbers results[GROUP];
  uint block_count;
  uint4 vectors[GREATER(GROUP * STAGED_VECTORS, 1)];
} Stage;

// Step 2, which all work-items call. The first `listed` have a block.
INLINE Numbers join_block(const Terms *terms, int listed, local Stage *stage);

INLINE Numbers joined(Numbers left, Numbers right) {
  Partial total = {left};
  Partial next = {right};
  join(&total, &next);
  return total.value;
}

// Several are loaded at a time.
INLINE Numbers join_results(Numbers total, local const Numbers *results, int count) {
  ROLLED for (; count >= 8; count -= 8, results += 8) {
    Numbers held[8];
    UNROLLED for (int i = 0; i < 8; i++)
      held[i] = results[i];
    UNROLLED for (int i = 0; i < 8; i++)
      total = joined(total, held[i]);
  }
  ROLLED for (; count > 0; count--)
    total = joined(total, *results++);
  return total;
}

// Joins to `total` the last `count` terms of this work-item's run, which start at `position` and
// are fewer than FAN cubed.
INLINE void join_staged(const Terms *terms, long position, int count, Partial *total,
                        local Stage *stage) {
  int blocks = (count + FAN - 1) / FAN;
  if (LOCAL_ID == 0) stage->block_count = 0;
  BARRIER();
  // The place of the run's first block, counted from the start of the round.
  int first = blocks ? (int)atomic_add(&stage->block_count, (uint)blocks) : 0;
  // These are two of the run's sets of siblings so far: nodes of level 2, and whole blocks.
  Partial none;
  start_identity(&none);
  Numbers nodes = none.value;
  Numbers whole_blocks = none.value;
  Numbers rest = none.value;
  int done = 0;
  int round = 0;
  int left;
  do {
    int reached = LESSER(blocks, GROUP - first);
    long listed = (position + done * FAN) * 64 + FAN;
    _Pragma("unroll 4") for (int i = done; i < reached; i++, listed += FAN * 64)
        stage->blocks[first + i] = listed;
    if (done < blocks && reached == blocks)
      stage->blocks[first + blocks - 1] -= blocks * FAN - count;
    BARRIER();
    left = (int)stage->block_count - round;
    stage->results[LOCAL_ID] = join_block(terms, left, stage);
    BARRIER();
    while (done < LESSER(count / FAN, reached)) {
      int taken = LESSER(LESSER(count / FAN, reached) - done, FAN - done % FAN);
      whole_blocks = join_results(whole_blocks, stage->results + first + done, taken);
      done += taken;
      if (done % FAN) continue;
      nodes = joined(nodes, whole_blocks);
      whole_blocks = none.value;
    }
    if (done < reached) rest = stage->results[first + done++];
    first -= GROUP;
    round += GROUP;
  } while (left > GROUP);
  total->value = joined(joined(joined(total->value, nodes), whole_blocks), rest);
}
