// Draws one token from each row of logits, or notes what the filters keep of it. A group takes its
// share of the rows one after another.

#include "sample/logit_cut.cl"
#include "sample/philox.cl"
#include "sample/settings.cl"
#include "shared/fault.cl"

// The bits of an f32, with no sign on a zero.
INLINE uint float_setting(const Setting *setting, long row) {
  uint bits = (uint)setting_at(setting, row);
  return bits << 1 ? bits : 0;
}

// 0 if it keeps all.
INLINE long top_k_of(const Filters *filters, long row, long n) {
  long given = (long)setting_at(&filters->top_k, row);
  return float_setting(&filters->temperature, row) == 0 ? 1 : given < n ? given : 0;
}

INLINE bool is_picked(long top_k) { return top_k > 0 && top_k <= MOST_PICKED; }

INLINE long chunk_of(long n) { return ((n - 1) / (CHUNKS * TURN) + 1) * TURN; }

// The tokens that each helper takes.
INLINE long stretch_of(long n, const Help *help) {
  uint chunks = (uint)(n - 1) / (uint)chunk_of(n) + 1;
  return ((chunks - 1) / (uint)help->helpers + 1) * chunk_of(n);
}

// gpu: a group leaves the best of its stretch of a row, and pads them with keys that sort last.
// It also clears its part of the row's ledger.
HEAVY_KERNEL pick_logits(const PickLogits *p, long group) {
#if GPU
  local Ranks ranks;
  local Contest contest;
  const Logits *all = &p->all;
  long number = group, helper = split_off(&number, p->help.abreast), n = all->grid.width;
  long top_k = top_k_of(&p->filters, number, n), begin = helper * stretch_of(n, &p->help);
  Source source = {find_matrix(&all->grid, &all->logits, number),
                   find_matrix(&all->grid, &all->allowed, number), (int)all->holds};
  int wanted = is_picked(top_k) ? (int)top_k : 1;
  int count = find_best(&source, begin, LESSER(begin + stretch_of(n, &p->help), n), wanted, &ranks,
                        &contest);
  long first = number * p->help.most_picks + helper * wanted;
  for (int i = SEAT; i < wanted; i += GROUP) {
    ((global KEY *)p->help.keys)[first + i] = i < count ? (KEY)ranks.keys[i] : LAST_KEY;
    p->help.positions[first + i] = i < count ? ranks.positions[i] : 0;
  }
  long words = p->help.most_passes * PAGE_WORDS;
  for (long i = helper * GROUP + SEAT; i < words; i += p->help.helpers * GROUP)
    p->help.pages[number * words + i] = 0;
#endif
}

// Leaves the best of the row in the ranks, from its helpers' picks if it has those.
INLINE int find_top(const Row *row, const Help *help, long number, int wanted, local Desk *desk) {
  bool is_spread = GPU && help->helpers;
  Matrix keys = {help->keys + number * help->most_picks * sizeof(KEY), 0, sizeof(KEY)};
  Source source = {either(is_spread, keys, row->source.logits), row->source.allowed,
                   is_spread ? PICKED_KEYS : row->source.holds};
  int count = find_best(&source, 0, is_spread ? help->helpers * wanted : row->n, wanted,
                        &desk->ranks, &desk->contest);
  for (int i = SEAT; i < count && is_spread; i += GROUP)
    desk->ranks.positions[i] = (uint)bounded(
        help->positions[number * help->most_picks + desk->ranks.positions[i]], row->n);
  BARRIER();
  return count;
}

INLINE void store_token(const Tokens *tokens, long number, long token, ulong weight, ulong total) {
  store_index(list_item(tokens->drawn, number), tokens->drawn.size, token);
  if (tokens->logprobs.size)
    *(global float *)list_item(tokens->logprobs, number) = log_of_ratio(weight, total);
}

// Stores the first token whose running total passes a random fraction of all that is kept.
INLINE void draw(const Row *row, const Tokens *tokens, long number, int chunks, local Desk *desk) {
  ulong all = scan_tally(desk->chunks, chunks, desk->room), target = 0, sum = 0, total;
  long begin = 0, end = 0;
  if (chunks) {
    bool own_seed = tokens->own_seeds;
    Draws draws = {setting_at(&tokens->seed, number), tokens->stream,
                   own_seed ? 0 : tokens->first_row, 0};
    uint4 key = row_key(draws, own_seed ? 0 : number, LOGITS);
    uint4 fraction = block_at(key, setting_at(&tokens->start, number), 0);
    target = take_below(&fraction, all);
    int chunk = count_short_of(desk->chunks, chunks, target + 1);
    target -= chunk ? desk->chunks[chunk - 1] : 0;
    begin = chunk * row->chunk + SEAT * (row->chunk / GROUP);
    end = LESSER(begin + row->chunk / GROUP, row->n);
  }
  for (long column = begin; GROUP > 1 && column < end; column += LANES)
    sum += sum_lanes(kept_weights(row, column));
  ulong before = group_scan(desk->room, sum, &total);
  if (GROUP > 1 && before + sum <= target) end = begin;
  for (long column = begin; column < end && before <= target; column += LANES) {
    LANES_OF(ulong) weights = {kept_weights(row, column)};
    ulong through = before + sum_lanes(weights.vector), weight = 0;
    int passed = -1;
    if (through > target) UNROLLED
      for (int lane = 0; lane < LANES; lane++) {
        if (before <= target) passed = lane, weight = weights.lane[lane];
        before += weights.lane[lane];
      }
    if (passed >= 0) store_token(tokens, number, column + passed, weight, all);
    before = through;
  }
}

HEAVY_KERNEL sample_logits(const SampleLogits *p, long group) {
  local Desk desk;
  const Logits *all = &p->all;
  const Filters *filters = &p->filters;
  long first = group, helper = split_off(&first, p->help.abreast);
  Share share = find_share(p->rows, first);
  long number = share.begin, n = all->grid.width,
       stretch = GPU && p->help.helpers ? stretch_of(n, &p->help) : 0;
  bool helps = GPU && p->help.abreast.value > 1, has_reported = helps,
       writes = !helps && !is_stopped(p->gate);
  do {
    uint temperature = float_setting(&filters->temperature, number);
    uint top_p = float_setting(&filters->top_p, number),
         min_p = float_setting(&filters->min_p, number);
    long given_k = (long)setting_at(&filters->top_k, number), top_k = top_k_of(filters, number, n);
    Row row = {{find_matrix(&all->grid, &all->logits, number),
                find_matrix(&all->grid, &all->allowed, number), (int)all->holds},
               {0, 0, 0},
               n,
               chunk_of(n),
               0,
               NEVER,
               0,
               false};
    int picked = find_top(&row, &p->help, number, is_picked(top_k) ? (int)top_k : 1, &desk);
    KEY top_key = (KEY)desk.ranks.keys[0];
    uint top_position = desk.ranks.positions[0];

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
      report(p->check, group, number, flaw, value, top_position);
    has_reported |= flaw != 0;
    bool is_settled = top_k == 1 && !p->notes_cuts;
    if (is_settled && !flaw && writes && SEAT == 0)
      store_token(&p->tokens, number, top_position, 1, 1);
    if (GROUP == 1 && is_settled) continue;
    // A row with nothing left to do still goes through every barrier.
    if (flaw || is_settled) row.n = top_k = min_p = top_key = 0, top_p = ONE;

    row.scale.top = bits_of_keys((Keys)top_key).s0, row.scale.rate = rate_of(temperature);
    row.scale.down = down_of(n), row.least = part_of(min_p, 1ul << (40 - row.scale.down));
    int chunks = row.n ? (int)((uint)(n - 1) / (uint)row.chunk) + 1 : 0;
    Ledger ledger = {p->help.pages + number * p->help.most_passes * PAGE_WORDS,
                     p->help.findings + number * p->help.most_passes * FINDINGS_WORDS,
                     (int)p->help.passes,
                     helps,
                     helper * stretch,
                     LESSER((helper + 1) * stretch, n)};
    find_cut(&row, is_picked(top_k) ? picked : 0, top_k, top_p, chunks, &ledger, &desk);
    if (p->notes_cuts && !helps && SEAT == 0) {
      global LogitCut *cut = p->cuts + number;
      cut->key = row.cut_key, cut->position = row.cut_position, cut->least = row.least;
      cut->top = row.scale.top, cut->rate = REINTERPRET(uint, row.scale.rate);
      cut->deepest = REINTERPRET(uint, row.least == 1 ? depth_of_fraction(min_p) : -1.0f);
    }
    draw(&row, &p->tokens, number, writes && !p->notes_cuts ? chunks : 0, &desk);
  } while (++number < share.end);
}

// A work-item takes pieces of a row.
KERNEL mask_logits(const MaskLogits *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->all.grid;
  Tile tile = find_tile(grid, work_item(group));
  Source source = {find_matrix(grid, &p->all.logits, tile.outer),
                   find_matrix(grid, &p->all.allowed, tile.outer), (int)p->all.holds};
  Matrix out = find_matrix(grid, &p->out, tile.outer);
  LogitCut cut = p->cuts[tile.outer];
  Scale scale = {(KEY)cut.top, REINTERPRET(float, cut.rate), down_of(grid->width)};
  EACH_PIECE (piece, tile) {
    long column = piece * LANES;
    int lanes = lanes_before(grid->width, column);
    Keys keys = load_keys(&source, column, grid->width);
    Ints is_kept = are_before_the_cut(keys, column, (KEY)cut.key, cut.position) &
                   CONVERT(int, keys != (Keys)NEVER);
    if (cut.least) {
      Ints is_heavy = CONVERT(int, weight_at(depth_of(keys, scale), scale) >= (Ulongs)cut.least);
      // A token that is too unlikely to have a weight still passes a min_p that is smaller yet.
      is_kept &=
          is_heavy | (exact_depth_of(keys, scale) <= (Floats)REINTERPRET(float, cut.deepest));
    }
    Words words = load_words(cell(source.logits, 0, column), source.logits.column, 0, lanes);
    Words kept = CONVERT(WORD, is_kept);
    store_words(cell(out, 0, column), out.column, 0, lanes,
                (words & kept) | ((Words)(WORD)p->never & ~kept));
  }
}
