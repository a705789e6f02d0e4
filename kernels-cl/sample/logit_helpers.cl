// Lets many work-groups of a GPU share one long row. Each such helper reads a stretch of the row.
//
// Work-groups cannot wait for each other, so each launch makes only one pass. The helpers add what
// they find to global memory, and stop. The next launch starts the search from the beginning, loads
// each stored pass in place of making it, and so arrives at the same window. A last launch, of one
// work-group for each row, makes any passes that are still needed, and draws.

#include "sample/logit_pass.cl"

// OpenCL promises no 64-bit atomics, so a carry goes up by itself.
INLINE void add_to_global(global ulong *sum, ulong term) {
  uint before = atomic_add((global uint *)sum, (uint)term);
  uint high = (uint)(term >> 32) + (before + (uint)term < before);
  if (high) atomic_add((global uint *)sum + 1, high);
}

typedef struct {
  // A pass's histogram, and then the number of tokens that it listed.
  global ulong *page;
  // Its sums of chunks, and then the keys and the positions of those tokens.
  global ulong *findings;
  // How many passes are stored from those on.
  int passes;
  // This work-group is a helper, and reads the tokens [begin, end) in the first pass not yet
  // stored.
  bool helps;
  long begin, end;
} StoredPasses;

// Adds a helper's part to the pass that is being stored.
INLINE void store_pass(const StoredPasses *stored, const Row *row, int buckets,
                       local LocalState *state) {
  global uint *listed = (global uint *)(stored->page + BUCKETS);
  for (int i = LOCAL_ID; i < buckets; i += GROUP)
    if (state->histogram[i]) add_to_global(stored->page + i, state->histogram[i]);
  for (uint i = (uint)stored->begin / (uint)row->chunk + LOCAL_ID; i * row->chunk < stored->end;
       i += GROUP)
    stored->findings[i] = state->chunks[i];
  if (LOCAL_ID == 0 && state->listed > RANKS) atomic_add(listed, 1u);
  for (int i = LOCAL_ID; i < LESSER(state->listed, RANKS); i += GROUP) {
    uint place = atomic_add(listed, 1u);
    if (place >= RANKS) continue;
    stored->findings[CHUNKS + place] = state->ranks.keys[i];
    stored->findings[CHUNKS + RANKS + place] = state->ranks.positions[i];
  }
}

INLINE void load_pass(const StoredPasses *stored, int chunks, int buckets,
                      local LocalState *state) {
  uint listed = (uint)stored->page[BUCKETS];
  for (int i = LOCAL_ID; i < buckets; i += GROUP) state->histogram[i] = stored->page[i];
  for (int i = LOCAL_ID; i < chunks; i += GROUP) state->chunks[i] = stored->findings[i];
  for (uint i = LOCAL_ID; i < listed && listed <= RANKS; i += GROUP)
    set_rank(&state->ranks, i, stored->findings[CHUNKS + i],
             (uint)stored->findings[CHUNKS + RANKS + i]);
  if (LOCAL_ID == 0) state->listed = listed;
}
