// Finds what the filters keep of a row of logits.
//
// That is a prefix in top_k's order, so only its last token has to be found. A small k is picked
// while looking for the largest logit. Any other cut is closed in on: each pass tallies the tokens
// of a window into buckets, until the window is small enough to sort. The same pass adds up, chunk
// by chunk, the weights before the window, so a draw reads only one chunk again.
//
// A GPU spreads a long row over many groups, for one pass in each launch. They add their findings
// to a ledger, and later launches read it in place of making that pass. All sums are of integers,
// so the result is the same.

#include "sample/logit_weights.cl"
#include "shared/tally.cl"

// A pass has more to work out than to read, so a short turn costs nothing and shares out finely.
#define IN_TURN (GPU ? PIECES / 2 : PIECES)
#define TURN (GROUP * IN_TURN * LANES)
#define ONE 0x3f800000u

typedef struct {
  Ranks ranks;
  ulong tally[GREATER(BUCKETS, RANKS)], chunks[CHUNKS], room[SCAN_ROOM];
  KEY edges[2];
  int listed;
  Contest contest;
} Desk;

// The tokens from (low, first) to (high, last). Positions matter only if both keys are the same.
typedef struct {
  KEY low, high;
  uint first, last;
  // It is still everything, and its buckets go by depth. Later ones go by this shift.
  bool is_whole;
  int shift;
} Window;

typedef struct {
  Source source;
  Scale scale;
  long n, chunk;
  // Min-p keeps this weight or more.
  ulong least;
  // The last token that is kept so far.
  KEY cut_key;
  uint cut_position;
  // Each token counts as 1, and not as its weight.
  bool counts;
} Row;

// 64 buckets for each of the first 8 doublings, and 32 for each of the next 16.
INLINE Ints buckets_at(Floats depth) {
  return LESSER((AS(int, depth + 8.0f) - 0x41000000) >> 14, (Ints)(BUCKETS - 1));
}

// The first key, from `low` on, whose bucket is this one or a later one.
INLINE KEY first_key_of(int bucket, KEY low, Scale scale) {
  for (KEY high = NEVER + 1; low < high;) {
    KEY middle = low + (high - low) / 2;
    bool is_short = buckets_at(depth_of((Keys)middle, scale)).s0 < bucket;
    low = is_short ? middle + 1 : low, high = is_short ? high : middle;
  }
  return low;
}

// `edges` are the first keys of this bucket and of the next, in a window that is whole.
INLINE void narrow(Window *window, int bucket, local KEY *edges) {
  ulong skipped = (ulong)bucket << window->shift, more = (1ul << window->shift) - 1;
  if (window->is_whole) {
    window->low = edges[0], window->high = edges[1] - 1;
  } else if (window->low < window->high) {
    window->low += (KEY)skipped;
    window->high = (KEY)LESSER(window->high, window->low + more);
  } else {
    window->first += (uint)skipped;
    window->last = (uint)LESSER(window->last, window->first + more);
  }
  ulong width =
      window->low < window->high ? window->high - window->low : window->last - window->first;
  window->is_whole = false, window->shift = GREATER(0, highest_bit(width | 1) + 1 - BUCKET_BITS);
}

#if !GPU
// A pass that cuts nothing. In two short loops, a CPU has many vectors' polynomials under way.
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
#endif

// Reads the chunks from `begin` to `end`. With `lists`, it also lists the window's tokens while
// there is room.
INLINE void pass(const Row *row, const Window *window, long begin, long end, bool lists,
                 local Desk *desk) {
  for (uint chunk = (uint)begin / (uint)row->chunk; begin < end; begin += row->chunk, chunk++) {
#if !GPU
    if (window->low == NEVER && window->high == 0 && !row->least) {
      add_to_tally(desk->chunks + chunk, total_weight(row, begin, LESSER(begin + row->chunk, end)));
      continue;
    }
#endif
    Ulongs sums = (Ulongs)0;
    ulong tied = 0;
    for (long turn = begin; turn < LESSER(begin + row->chunk, end); turn += TURN) {
      Keys loaded[IN_TURN];
      UNROLLED for (int i = 0; i < IN_TURN; i++)
        loaded[i] = load_keys(&row->source, turn + (i * GROUP + SEAT) * LANES, end);
      UNROLLED for (int i = 0; i < IN_TURN; i++) {
        Floats depth = depth_of(loaded[i], row->scale);
        Ulongs all = weight_at(depth, row->scale);
        Longs is_before = CONVERT(long, loaded[i] < (Keys)window->low);
        sums += (is_before & (all >= (Ulongs)row->least)) ? all : (Ulongs)0;
        if (!ANY((loaded[i] >= (Keys)window->low) & (loaded[i] <= (Keys)window->high))) continue;

        long column = turn + (i * GROUP + SEAT) * LANES;
        LANES_OF(KEY) keys = {loaded[i]};
        LANES_OF(ulong) weights = {all};
        LANES_OF(int) buckets = {buckets_at(depth)};
        EACH_LANE (lane, 0, lanes_before(end, column)) {
          KEY key = keys.lane[lane];
          uint position = (uint)column + lane;
          if (key < window->low || key > window->high || position > window->last) continue;
          if (goes_before(row->cut_key, row->cut_position, key, position)) continue;
          if (position < window->first) {
            tied += weights.lane[lane] >= row->least ? weights.lane[lane] : 0;
            continue;
          }
          KEY offset = window->low < window->high ? key - window->low : position - window->first;
          int bucket = window->is_whole ? buckets.lane[lane] : (int)(offset >> window->shift);
          if (row->n > RANKS)
            add_to_tally(desk->tally + bucket, row->counts ? 1 : weights.lane[lane]);
          uint place = lists ? COUNT_ONE((local uint *)&desk->listed) : RANKS;
          if (place < RANKS) set_rank(&desk->ranks, place, key, position);
        }
      }
    }
    add_to_tally(desk->chunks + chunk, sum_lanes(sums) + tied);
  }
}

INLINE void add_to_ledger(global ulong *sum, ulong term) {
  uint before = atomic_add((global uint *)sum, (uint)term);
  uint high = (uint)(term >> 32) + (before + (uint)term < before);
  if (high) atomic_add((global uint *)sum + 1, high);
}

// A page has a pass's tally and the number of tokens that it listed. Its findings are the sums of
// the chunks, and then the keys and positions of those tokens.
typedef struct {
  global ulong *page, *findings;
  // The passes that are in it, and this group's part of the next, if it helps with that.
  int passes;
  bool helps;
  long begin, end;
} Ledger;

INLINE void write_ledger(const Ledger *ledger, const Row *row, int buckets, local Desk *desk) {
  global uint *listed = (global uint *)(ledger->page + BUCKETS);
  for (int i = SEAT; i < buckets; i += GROUP)
    if (desk->tally[i]) add_to_ledger(ledger->page + i, desk->tally[i]);
  for (uint i = (uint)ledger->begin / (uint)row->chunk + SEAT; i * row->chunk < ledger->end;
       i += GROUP)
    ledger->findings[i] = desk->chunks[i];
  if (SEAT == 0 && desk->listed > RANKS) atomic_add(listed, 1u);
  for (int i = SEAT; i < LESSER(desk->listed, RANKS); i += GROUP) {
    uint place = atomic_add(listed, 1u);
    if (place >= RANKS) continue;
    ledger->findings[CHUNKS + place] = desk->ranks.keys[i];
    ledger->findings[CHUNKS + RANKS + place] = desk->ranks.positions[i];
  }
}

INLINE void read_ledger(const Ledger *ledger, int chunks, int buckets, local Desk *desk) {
  uint listed = (uint)ledger->page[BUCKETS];
  for (int i = SEAT; i < buckets; i += GROUP) desk->tally[i] = ledger->page[i];
  for (int i = SEAT; i < chunks; i += GROUP) desk->chunks[i] = ledger->findings[i];
  for (uint i = SEAT; i < listed && listed <= RANKS; i += GROUP)
    set_rank(&desk->ranks, i, ledger->findings[CHUNKS + i],
             (uint)ledger->findings[CHUNKS + RANKS + i]);
  if (SEAT == 0) desk->listed = listed;
}

// Applies top-k and top-p, and leaves the weights that are kept in the first `chunks` chunks. If
// `picked` is not 0, top-k has left that many in the ranks. A group that helps stops after its
// pass.
INLINE void find_cut(Row *row, int picked, long top_k, uint top_p, int chunks, Ledger *ledger,
                     local Desk *desk) {
  KEY top_key = (KEY)desk->ranks.keys[0];
  row->counts = top_k > 0 && !picked;
  bool cuts = row->counts || top_p < ONE, again;
  Window window = {cuts ? top_key : NEVER, cuts ? NEVER : 0, 0, (uint)(row->n - 1), true, 0};
  int kept, buckets = cuts && !picked && row->n > RANKS ? BUCKETS : 0;
  ulong needed = 0;
  do {
    bool lists = picked || !cuts || !window.is_whole || row->n <= RANKS;
    bool reads = GPU && row->n && !picked && ledger->passes-- > 0;
    bool helps = GPU && ledger->helps && !reads;
    BARRIER();
    if (reads) {
      read_ledger(ledger, chunks, buckets, desk);
      ledger->page += PAGE_WORDS, ledger->findings += FINDINGS_WORDS;
    } else {
      for (int i = SEAT; i < chunks; i += GROUP) desk->chunks[i] = 0;
      for (int i = SEAT; i < buckets; i += GROUP) desk->tally[i] = 0;
      if (SEAT == 0) desk->listed = picked;
    }
    BARRIER();
    long end = picked || reads ? 0 : helps ? LESSER(ledger->end, row->n) : row->n;
    pass(row, &window, helps ? ledger->begin : 0, end, lists, desk);
    BARRIER();
    if (helps && end > ledger->begin) write_ledger(ledger, row, buckets, desk);
    bool fits = helps || (lists && (uint)desk->listed <= RANKS);
    again = !helps && (!fits || (row->counts && top_p < ONE));
    int count = !fits ? BUCKETS : GPU && ledger->helps && !again ? 0 : desk->listed;
    sort_distinct(&desk->ranks, fits && !picked ? count : 0);
    for (int i = SEAT; i < count && fits; i += GROUP)
      desk->tally[i] = row->counts ? 1 : weight_of((KEY)desk->ranks.keys[i], row->scale);
    ulong total = scan_tally(desk->tally, count, desk->room);
    if (window.is_whole) needed = row->counts ? top_k : GREATER(part_of(top_p, total), 1ul);
    int at = count_short_of(desk->tally, count, needed);
    // Without top-p every picked token stays, even one that is too unlikely to have a weight.
    kept = picked && top_p == ONE ? count : LESSER(at + 1, count);
    for (int i = SEAT; i < 2 && !fits && window.is_whole; i += GROUP)
      desk->edges[i] = first_key_of(at + i, window.low, row->scale);
    BARRIER();
    if (!fits) {
      needed -= at ? desk->tally[at - 1] : 0;
      narrow(&window, at, desk->edges);
    } else {
      // Where fewer than top_k can be drawn, the window ends up empty and nothing is cut.
      if (kept) row->cut_key = (KEY)desk->ranks.keys[kept - 1];
      if (kept) row->cut_position = desk->ranks.positions[kept - 1];
      row->counts = false;
      window.low = top_key, window.high = NEVER, window.first = 0, window.last = (uint)(row->n - 1);
      window.is_whole = true;
    }
  } while (again);
  for (int i = SEAT; i < kept; i += GROUP) {
    ulong weight = weight_of((KEY)desk->ranks.keys[i], row->scale);
    if (weight >= row->least)
      add_to_tally(desk->chunks + desk->ranks.positions[i] / (uint)row->chunk, weight);
  }
}

INLINE Ints are_before_the_cut(Keys keys, long column, KEY cut_key, uint cut_position) {
  Ints is_early = (Uints)(uint)column + AS(uint, lane_numbers()) <= (Uints)cut_position;
  return CONVERT(int, keys < (Keys)cut_key) | (CONVERT(int, keys == (Keys)cut_key) & is_early);
}

INLINE Ulongs kept_weights(const Row *row, long column) {
  Keys keys = load_keys(&row->source, column, row->n);
  Ulongs weights = weight_at(depth_of(keys, row->scale), row->scale);
  Longs is_kept = CONVERT(long, are_before_the_cut(keys, column, row->cut_key, row->cut_position));
  return (is_kept & (weights >= (Ulongs)row->least)) ? weights : (Ulongs)0;
}
