// One pass of a work-group over a row of logits. It does three things at once:
//
// - It sums the weights of the tokens before the window, for each chunk of the row.
// - It makes a histogram of the tokens in the window, by weight for top-p or by count for top-k.
// - If asked to, it lists the tokens in the window, for as long as there is room.
//
// All sums are of integers, so their order does not matter.

#include "sample/logit_window.cl"
#include "shared/tally.cl"

// The vectors that a work-item loads in one step. A pass has more to work out than to read, so a
// short step costs nothing, and lets a row be shared out finely.
#define STEP_VECTORS (GPU ? PIECES / 2 : PIECES)
#define STEP_TOKENS (GROUP * STEP_VECTORS * LANES)

// A work-group's local memory.
typedef struct {
  // The tokens that have been picked or listed.
  Ranks ranks;
  // The histogram, or the weights of the listed tokens. It is scanned in place.
  ulong histogram[GREATER(BUCKETS, RANKS)];
  // The weight that is kept in each chunk.
  ulong chunks[CHUNKS];
  ulong room[SCAN_ROOM];
  KEY edges[2];
  // The number of tokens that the pass has tried to list, which may exceed RANKS.
  int listed;
  PickState pick;
} LocalState;

typedef struct {
  Source source;
  Scale scale;
  // The number of tokens in the row, and in each of its chunks.
  long n, chunk;
  // Min-p keeps this weight or more.
  ulong least;
  // The last token that is kept so far.
  KEY cut_key;
  uint cut_position;
  // The search is for top-k, so each token counts as 1, and not as its weight.
  bool counts;
} Row;

// For a CPU's pass that cuts nothing. In two short loops, it has many vectors' polynomials under
// way.
INLINE ulong total_weight(const Row *row, long begin, long end) {
  enum { BATCH = 32 };
  Ulongs sums = (Ulongs)0;
  for (; begin < end; begin += BATCH * LANES) {
    Floats depths[BATCH];
    int count = (int)LESSER(BATCH, (end - begin + LANES - 1) / LANES);
    ROLLED for (int i = 0; i < count; i++)
      depths[i] = depth_of(load_keys(&row->source, begin + i * LANES, end), row->scale);
    ROLLED for (int i = 0; i < count; i++)
      sums += weight_at(depths[i], row->scale);
  }
  return sum_lanes(sums);
}

// Takes those of the vector's first `lanes` tokens that lie in the window. Gives the weight of
// those that have the window's key and come before it.
INLINE ulong take_tokens(const Row *row, const Window *window, long column, int lanes, Keys vector,
                         Floats depth, Ulongs all, bool lists, local LocalState *state) {
  LANES_OF(KEY) keys = {vector};
  LANES_OF(ulong) weights = {all};
  LANES_OF(int) buckets = {buckets_at(depth)};
  ulong before = 0;
  EACH_LANE (lane, 0, lanes) {
    KEY key = keys.lane[lane];
    uint position = (uint)column + lane;
    if (key < window->low || key > window->high || position > window->last) continue;
    if (goes_before(row->cut_key, row->cut_position, key, position)) continue;
    if (position < window->first) {
      before += weights.lane[lane] >= row->least ? weights.lane[lane] : 0;
      continue;
    }
    KEY offset = window->low < window->high ? key - window->low : position - window->first;
    int bucket = window->is_whole ? buckets.lane[lane] : (int)(offset >> window->shift);
    if (row->n > RANKS)
      add_to_tally(state->histogram + bucket, row->counts ? 1 : weights.lane[lane]);
    uint place = lists ? COUNT_ONE((local uint *)&state->listed) : RANKS;
    if (place < RANKS) set_rank(&state->ranks, place, key, position);
  }
  return before;
}

// Gives the weight that is kept before the window, of this work-item's tokens in [begin, stop). The
// whole pass stops at `end`.
INLINE ulong pass_chunk(const Row *row, const Window *window, long begin, long stop, long end,
                        bool lists, local LocalState *state) {
  Ulongs sums = (Ulongs)0;
  ulong tied = 0;
  for (long step = begin; step < stop; step += STEP_TOKENS) {
    Keys loaded[STEP_VECTORS];
    UNROLLED for (int i = 0; i < STEP_VECTORS; i++)
      loaded[i] = load_keys(&row->source, step + (i * GROUP + LOCAL_ID) * LANES, end);
    UNROLLED for (int i = 0; i < STEP_VECTORS; i++) {
      Floats depth = depth_of(loaded[i], row->scale);
      Ulongs weights = weight_at(depth, row->scale);
      Longs is_before = CONVERT(long, loaded[i] < (Keys)window->low);
      sums += (is_before & (weights >= (Ulongs)row->least)) ? weights : (Ulongs)0;
      if (!ANY((loaded[i] >= (Keys)window->low) & (loaded[i] <= (Keys)window->high))) continue;
      long column = step + (i * GROUP + LOCAL_ID) * LANES;
      tied += take_tokens(row, window, column, lanes_before(end, column), loaded[i], depth, weights,
                          lists, state);
    }
  }
  return sum_lanes(sums) + tied;
}

// Reads the tokens from `begin`, which starts a chunk, to `end`.
INLINE void pass(const Row *row, const Window *window, long begin, long end, bool lists,
                 local LocalState *state) {
  bool keeps_all = window->low == NEVER && window->high == 0 && !row->least;
  for (uint chunk = (uint)begin / (uint)row->chunk; begin < end; begin += row->chunk, chunk++) {
    long stop = LESSER(begin + row->chunk, end);
    ulong kept = !GPU && keeps_all ? total_weight(row, begin, stop)
                                   : pass_chunk(row, window, begin, stop, end, lists, state);
    add_to_tally(state->chunks + chunk, kept);
  }
}
