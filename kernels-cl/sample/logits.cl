// Draws one token from each row of logits. A group takes its share of the rows one after another.
//
// What the filters keep is a prefix in top_k's order, so only its last token has to be found. A
// small k is picked while looking for the largest logit. Any other cut is closed in on: each pass
// tallies the tokens of a window into buckets, until the window is small enough to sort. The same
// pass adds up, chunk by chunk, the weights before the window, so the draw reads only one chunk
// again.

#include "sample/logit_weights.cl"
#include "sample/philox.cl"
#include "shared/fault.cl"
#include "shared/tally.cl"

#define BUCKET_BITS 10
#define BUCKETS (1 << BUCKET_BITS)
#define CHUNKS 256
#define TURN (GROUP * PIECES * LANES)
#define ONE 0x3f800000u

typedef struct {
  Ranks ranks;
  ulong tally[GREATER(BUCKETS, RANKS)], chunks[CHUNKS], room[SCAN_ROOM];
  int listed;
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

INLINE void narrow(Window *window, int bucket, Scale scale) {
  ulong skipped = (ulong)bucket << window->shift, more = (1ul << window->shift) - 1;
  if (window->is_whole) {
    window->low = first_key_of(bucket, window->low, scale);
    window->high = first_key_of(bucket + 1, window->low, scale) - 1;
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

// Reads the row up to `end`. With `lists`, it also lists the window's tokens while there is room.
INLINE void pass(const Row *row, const Window *window, long end, bool lists, local Desk *desk) {
  for (long begin = 0, chunk = 0; begin < end; begin += row->chunk, chunk++) {
    Ulongs sums = (Ulongs)0;
    ulong tied = 0;
    for (long turn = begin; turn < LESSER(begin + row->chunk, end); turn += TURN) {
      Keys loaded[PIECES];
      UNROLLED for (int i = 0; i < PIECES; i++)
        loaded[i] = load_keys(&row->source, turn + (i * GROUP + SEAT) * LANES, end);
      UNROLLED for (int i = 0; i < PIECES; i++) {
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
          if (end > RANKS) add_to_tally(desk->tally + bucket, row->counts ? 1 : weights.lane[lane]);
          uint place = lists ? COUNT_ONE((local uint *)&desk->listed) : RANKS;
          if (place < RANKS) set_rank(&desk->ranks, place, key, position);
        }
      }
    }
    add_to_tally(desk->chunks + chunk, sum_lanes(sums) + tied);
  }
}

// Applies top-k and top-p, and leaves the weights that are kept in the first `chunks` chunks. If
// `picked` is not 0, top-k has left that many in the ranks.
INLINE void find_cut(Row *row, int picked, long top_k, uint top_p, int chunks, local Desk *desk) {
  KEY top_key = (KEY)desk->ranks.keys[0];
  row->counts = top_k > 0 && !picked;
  bool cuts = row->counts || top_p < ONE, again;
  Window window = {cuts ? top_key : NEVER, cuts ? NEVER : 0, 0, (uint)(row->n - 1), true, 0};
  ulong needed = 0;
  int kept;
  do {
    bool lists = picked || !cuts || !window.is_whole || row->n <= RANKS;
    BARRIER();
    for (int i = SEAT; i < chunks; i += GROUP) desk->chunks[i] = 0;
    for (int i = SEAT; i < BUCKETS && cuts && !picked && row->n > RANKS; i += GROUP)
      desk->tally[i] = 0;
    if (SEAT == 0) desk->listed = picked;
    BARRIER();
    pass(row, &window, picked ? 0 : row->n, lists, desk);
    BARRIER();
    bool fits = lists && (uint)desk->listed <= RANKS;
    int count = fits ? desk->listed : BUCKETS, unsorted = fits && !picked ? count : 0;
    sort_ranks(&desk->ranks, unsorted, unsorted);
    for (int i = SEAT; i < count && fits; i += GROUP)
      desk->tally[i] = row->counts ? 1 : weight_of((KEY)desk->ranks.keys[i], row->scale);
    ulong total = scan_tally(desk->tally, count, desk->room);
    if (window.is_whole) needed = row->counts ? top_k : GREATER(part_of(top_p, total), 1ul);
    int at = count_short_of(desk->tally, count, needed);
    kept = LESSER(at + 1, count);
    again = !fits || (row->counts && top_p < ONE);
    if (!fits) {
      needed -= at ? desk->tally[at - 1] : 0;
      narrow(&window, at, row->scale);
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

INLINE Ulongs kept_weights(const Row *row, long column) {
  Keys keys = load_keys(&row->source, column, row->n);
  Ulongs weights = weight_at(depth_of(keys, row->scale), row->scale);
  Longs is_kept = CONVERT(long, keys < (Keys)row->cut_key) |
                  (CONVERT(long, keys == (Keys)row->cut_key) &
                   (positions_from(column) <= (Ulongs)row->cut_position));
  return (is_kept & (weights >= (Ulongs)row->least)) ? weights : (Ulongs)0;
}

// Stores the first token whose running total passes this fraction of all that is kept.
INLINE void draw(const Row *row, uint4 fraction, int chunks, local Desk *desk, global long *token) {
  ulong target = take_below(&fraction, scan_tally(desk->chunks, chunks, desk->room)), sum = 0,
        total;
  int chunk = count_short_of(desk->chunks, chunks, target + 1);
  target -= chunk ? desk->chunks[chunk - 1] : 0;
  long begin = chunk * row->chunk + SEAT * (row->chunk / GROUP);
  long end = LESSER(begin + row->chunk / GROUP, row->n);
  for (long column = begin; GROUP > 1 && column < end; column += LANES)
    sum += sum_lanes(kept_weights(row, column));
  ulong before = group_scan(desk->room, sum, &total);
  if (GROUP > 1 && before + sum <= target) end = begin;
  for (long column = begin; column < end && before <= target; column += LANES) {
    LANES_OF(ulong) weights = {kept_weights(row, column)};
    int passed = 0;
    UNROLLED for (int lane = 0; lane < LANES; lane++)
      passed += (before += weights.lane[lane]) <= target;
    if (passed < LANES) *token = column + passed;
  }
}

INLINE ulong setting_at(const Setting *setting, long row) {
  List list = setting->list;
  return list.size ? (ulong)load_index(list_item(list, row), list.size) : setting->bits;
}

// The bits of an f32, with no sign on a zero.
INLINE uint float_setting(const Setting *setting, long row) {
  uint bits = (uint)setting_at(setting, row);
  return bits << 1 ? bits : 0;
}

HEAVY_KERNEL sample_logits(const SampleLogits *p, long group) {
  local Desk desk;
  Share share = find_share(p->rows, group);
  long number = share.begin, n = p->grid.width, chunk = ((n - 1) / (CHUNKS * TURN) + 1) * TURN;
  bool has_reported = false;
  do {
    uint temperature = float_setting(&p->temperature, number);
    uint top_p = float_setting(&p->top_p, number), min_p = float_setting(&p->min_p, number);
    long given_k = (long)setting_at(&p->top_k, number);
    long top_k = temperature == 0 ? 1 : given_k < n ? given_k : 0;
    Row row = {{find_matrix(&p->grid, &p->logits, number),
                find_matrix(&p->grid, &p->allowed, number), p->has_allowed},
               {0, 0, 0},
               n,
               chunk,
               0,
               NEVER,
               0,
               false};
    bool picks = top_k > 0 && top_k <= MOST_PICKED;
    int picked = find_best(&row.source, 0, n, picks ? (int)top_k : 1, &desk.ranks, &desk.listed);
    KEY top_key = (KEY)desk.ranks.keys[0];

    long flaw = temperature >= 0x7f800000u ? BAD_TEMPERATURE
                : given_k < 0              ? BAD_TOP_K
                : top_p > ONE              ? BAD_TOP_P
                : min_p > ONE              ? BAD_MIN_P
                : top_key <= ALWAYS        ? BAD_LOGIT
                : top_key == NEVER         ? NO_LOGIT
                                           : 0;
    long value = flaw == BAD_TEMPERATURE ? temperature
                 : flaw == BAD_TOP_K     ? given_k
                 : flaw == BAD_TOP_P     ? top_p
                 : flaw == BAD_MIN_P     ? min_p
                                         : top_key == ALWAYS;
    if (flaw && !has_reported && SEAT == 0)
      report(p->check, group, number, flaw, value, desk.ranks.positions[0]);
    has_reported |= flaw != 0;
    // A bad row still goes through every barrier, with nothing in it.
    if (flaw) row.n = top_k = picks = min_p = top_key = 0, top_p = ONE;

    row.scale.top = bits_of_keys((Keys)top_key).s0, row.scale.rate = rate_of(temperature);
    row.scale.down = GREATER(0, highest_bit((n - 1) | 1) - 22);
    row.least = part_of(min_p, 1ul << (40 - row.scale.down));
    int chunks = (int)((uint)(n - 1) / (uint)chunk) + 1;
    find_cut(&row, picks ? picked : 0, top_k, top_p, chunks, &desk);

    bool own_seed = p->own_seeds;
    Draws draws = {setting_at(&p->seed, number), p->stream, own_seed ? 0 : p->first_row, 0};
    uint4 key = row_key(draws, own_seed ? 0 : number, LOGITS);
    draw(&row, block_at(key, setting_at(&p->start, number), 0), chunks, &desk,
         (global long *)p->tokens + number);
  } while (++number < share.end);
}
