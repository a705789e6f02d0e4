// gpu: sums of single columns. A work-item that read its own run would be FAN terms or more from
// its neighbour, so the group reads the blocks of all its runs together, through local memory.

#include "shared/group.cl"
#include "shared/tree.cl"

#if GPU

#define STAGED LESSER(GROUP, STAGED_BLOCKS)

typedef struct {
  // Each block is followed by its sum, which also keeps them on different memory banks.
  NUMBER terms[STAGED * (FAN + 1)];
  long starts[STAGED];
  int counts[STAGED];
  ulong room[SCAN_ROOM];
} Stage;

// Adds to `total` the last `count` terms of this work-item's run, which are at most FAN nodes and
// start at `position`.
INLINE NUMBER join_staged(const Terms *terms, long position, int count, NUMBER total,
                          local Stage *stage) {
  ulong all;
  int own = (count + FAN - 1) / FAN, first = (int)group_scan(stage->room, own, &all), round = 0;
  NUMBER nodes = NO_TERMS, rest = NO_TERMS;
  do {
    int from = GREATER(round - first, 0), to = LESSER(own, round + STAGED - first);
    int blocks = LESSER((int)all - round, STAGED);
    ROLLED for (int i = from; i < to; i++)
      stage->starts[first + i - round] = position + i * FAN,
                                stage->counts[first + i - round] = count - i * FAN;
    BARRIER();
    _Pragma("unroll 4") for (int block = LOCAL_ID / FAN; block < blocks;
                             block += GREATER(GROUP / FAN, 1)) for (int i = LOCAL_ID % FAN; i < FAN;
                                                                    i += GROUP) {
      Partial term = {NO_TERMS};
      if (i < stage->counts[block]) load_term(terms, stage->starts[block] + i, 0, &term);
      stage->terms[block * (FAN + 1) + i] = term.value;
    }
    BARRIER();
    if (LOCAL_ID < blocks) {
      local NUMBER *block = stage->terms + LOCAL_ID * (FAN + 1);
      NUMBER sum = block[0];
      UNROLLED for (int i = 1; i < FAN; i++)
        sum += block[i];
      block[FAN] = sum;
    }
    BARRIER();
    ROLLED for (int i = from; i < to; i++) {
      NUMBER sum = stage->terms[(first + i - round) * (FAN + 1) + FAN];
      if (i < count / FAN)
        nodes += sum;
      else
        rest = sum;
    }
  } while ((round += STAGED) < (int)all);
  return total + nodes + rest;
}

#endif
