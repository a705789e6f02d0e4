// Finds what top-k and top-p keep of a row of logits, without sorting the row.
// docs/design/logits.md follows an example through it.
//
// Both filters keep a prefix of the tokens, in order of likelihood. So it is enough to find the
// last token that is kept, which is called the cut. The search is a radix selection, in rounds:
//
// 1. Pass over the row, and make a histogram of the window in which the cut lies.
// 2. If the window's tokens fit local memory, sort them, and let each be a bucket of its own.
// 3. Scan the histogram, and find the bucket in which the running total reaches the target.
// 4. Shrink the window to that bucket; or if the bucket is one token, that is the cut.
//
// For top-k the target is k tokens. For top-p it is that fraction of the weight that top-k has
// left, so a row with both is searched twice. A small k needs no pass: those tokens were picked
// while the largest logit was found, and the search starts at step 2.
//
// Every work-item of a work-group goes through every barrier, so a step that has nothing to do is
// given a count of 0, and is not skipped.

#include "sample/logit_helpers.cl"

// The bits of 1.0f. Settings are compared as bits, which need no float arithmetic.
#define ONE 0x3f800000u

typedef struct {
  long top_k;
  uint top_p;
  // The number of tokens that top-k has left in the ranks, or 0.
  int picked;
  // The number of chunks in the row.
  int chunks;
} Search;

// Step 1. Gives whether this work-group is a helper that has now done its part.
INLINE bool make_pass(const Row *row, Search search, const Window *window, int buckets, bool lists,
                      StoredPasses *stored, local LocalState *state) {
  bool loads = GPU && row->n && !search.picked && stored->passes-- > 0;
  bool helps = GPU && stored->helps && !loads;
  BARRIER();
  if (loads) {
    load_pass(stored, search.chunks, buckets, state);
    stored->page += PAGE_WORDS;
    stored->findings += FINDINGS_WORDS;
  } else {
    for (int i = LOCAL_ID; i < search.chunks; i += GROUP) state->chunks[i] = 0;
    for (int i = LOCAL_ID; i < buckets; i += GROUP) state->histogram[i] = 0;
    if (LOCAL_ID == 0) state->listed = search.picked;
  }
  BARRIER();
  long begin = helps ? stored->begin : 0;
  long end = search.picked || loads ? 0 : helps ? LESSER(stored->end, row->n) : row->n;
  pass(row, window, begin, end, lists, state);
  BARRIER();
  if (helps && end > stored->begin) store_pass(stored, row, buckets, state);
  return helps;
}

// Step 2, for the first `count` tokens of the ranks. Picked ones are sorted already.
INLINE void make_bucket_of_each(const Row *row, Search search, int count, local LocalState *state) {
  sort_distinct(&state->ranks, search.picked ? 0 : count);
  for (int i = LOCAL_ID; i < count; i += GROUP)
    state->histogram[i] = row->counts ? 1 : weight_of((KEY)state->ranks.keys[i], row->scale);
}

// Step 4, where `kept` of the sorted tokens stay. If fewer than k tokens can be drawn at all, the
// window has ended up empty, and nothing is cut.
INLINE void set_cut(Row *row, int kept, local LocalState *state) {
  if (!kept) return;
  row->cut_key = (KEY)state->ranks.keys[kept - 1];
  row->cut_position = state->ranks.positions[kept - 1];
}

// The last pass has summed the weights before the window. This adds those that are kept within it.
INLINE void add_kept_to_chunks(const Row *row, int kept, local LocalState *state) {
  for (int i = LOCAL_ID; i < kept; i += GROUP) {
    ulong weight = weight_of((KEY)state->ranks.keys[i], row->scale);
    if (weight >= row->least)
      add_to_tally(state->chunks + state->ranks.positions[i] / (uint)row->chunk, weight);
  }
}

// Sets the row's cut, and leaves the weight that is kept of each chunk in `state->chunks`. The
// first of the ranks must be the row's likeliest token.
INLINE void find_cut(Row *row, Search search, StoredPasses *stored, local LocalState *state) {
  KEY top_key = (KEY)state->ranks.keys[0];
  row->counts = search.top_k > 0 && !search.picked;
  bool cuts = row->counts || search.top_p < ONE;
  // With no filter the window is empty and after all tokens, so that one pass sums them all.
  Window window = {cuts ? top_key : NEVER, cuts ? NEVER : 0, 0, (uint)(row->n - 1), true, 0};
  int buckets = cuts && !search.picked && row->n > RANKS ? BUCKETS : 0;
  // What the running total must reach, from the start of the window.
  ulong target = 0;
  int kept;
  bool again;
  do {
    // A whole window of a long row cannot fit, so its tokens are not even listed.
    bool lists = search.picked || !cuts || !window.is_whole || row->n <= RANKS;
    bool has_helped = make_pass(row, search, &window, buckets, lists, stored, state);
    bool fits = has_helped || (lists && (uint)state->listed <= RANKS);
    bool top_p_follows = row->counts && search.top_p < ONE;
    again = !has_helped && (!fits || top_p_follows);

    // A helper has no use for the last round's result.
    bool is_wanted = !(GPU && stored->helps) || again;
    int count = !fits ? BUCKETS : is_wanted ? state->listed : 0;
    make_bucket_of_each(row, search, fits ? count : 0, state);

    ulong total = scan_tally(state->histogram, count, state->room);
    if (window.is_whole)
      target = row->counts ? search.top_k : GREATER(part_of(search.top_p, total), 1ul);
    int bucket = count_short_of(state->histogram, count, target);
    // Without top-p every picked token stays, even one that is too unlikely to have a weight.
    kept = search.picked && search.top_p == ONE ? count : LESSER(bucket + 1, count);
    for (int i = LOCAL_ID; i < 2 && !fits && window.is_whole; i += GROUP)
      state->edges[i] = first_key_of(bucket + i, window.low, row->scale);
    BARRIER();

    if (fits) {
      set_cut(row, kept, state);
      // If there is another round, it is the first of top-p.
      row->counts = false;
      make_whole(&window, top_key, row->n);
    } else {
      target -= bucket ? state->histogram[bucket - 1] : 0;
      narrow(&window, bucket, state->edges);
    }
  } while (again);
  add_kept_to_chunks(row, kept, state);
}

INLINE Ints are_before_the_cut(Keys keys, long column, KEY cut_key, uint cut_position) {
  Ints is_early = (Uints)(uint)column + AS(uint, lane_numbers()) <= (Uints)cut_position;
  return CONVERT(int, keys < (Keys)cut_key) | (CONVERT(int, keys == (Keys)cut_key) & is_early);
}

// The weights of one vector of tokens, with 0 for those that any filter drops.
INLINE Ulongs kept_weights(const Row *row, long column) {
  Keys keys = load_keys(&row->source, column, row->n);
  Ulongs weights = weight_at(depth_of(keys, row->scale), row->scale);
  Longs is_kept = CONVERT(long, are_before_the_cut(keys, column, row->cut_key, row->cut_position));
  return (is_kept & (weights >= (Ulongs)row->least)) ? weights : (Ulongs)0;
}
