// The kernels of sample_logits and filter_logits. A work-group takes its share of the rows, one
// after another. For each it:
//
// 1. finds the largest logit, and with it the best k tokens if k is small (best.cl);
// 2. checks the row and its settings;
// 3. finds the last token that the filters keep (logit_cut.cl);
// 4. draws a token, or stores that cut for `mask_logits`.
//
// Step 3 leaves the weight that is kept in each chunk of the row, so a draw reads only one chunk
// again. On a GPU, many work-groups may share steps 1 and 3 of a long row (logit_helpers.cl), and a
// small k has shorter kernels (picked_draws.cl).

#include "sample/logit_cut.cl"
#include "sample/philox.cl"
#include "sample/settings.cl"
#include "shared/fault.cl"

// The bits of an f32, with no sign on a zero.
INLINE uint float_setting(const Setting *setting, long row) {
  uint bits = (uint)setting_at(setting, row);
  return bits << 1 ? bits : 0;
}

// 0 if it keeps all, which a given -1 also asks for.
INLINE long top_k_of(const Filters *filters, long row, long n) {
  long given = (long)setting_at(&filters->top_k, row);
  return float_setting(&filters->temperature, row) == 0 ? 1 : (ulong)given < (ulong)n ? given : 0;
}

INLINE bool is_picked(long top_k) { return top_k > 0 && top_k <= MOST_PICKED; }

// The number of tokens in a chunk.
INLINE long chunk_of(long n) { return ((n - 1) / (CHUNKS * STEP_TOKENS) + 1) * STEP_TOKENS; }

// The tokens that each helper takes.
INLINE long stretch_of(long n, const Help *help) {
  uint chunks = (uint)(n - 1) / (uint)chunk_of(n) + 1;
  return ((chunks - 1) / (uint)help->helpers + 1) * chunk_of(n);
}

// Step 1 for helpers, which only a GPU has. Each leaves the best of its stretch of a row, and pads
// them with keys that sort last. It also clears its part of the row's stored passes.
HEAVY_KERNEL pick_logits(const PickLogits *p, long group) {
#if GPU
  local Ranks ranks;
  local PickState pick;
  const Logits *all = &p->all;
  long number = group, helper = split_off(&number, p->help.groups_per_row), n = all->grid.width;
  long top_k = top_k_of(&p->filters, number, n), begin = helper * stretch_of(n, &p->help);
  Source source = find_source(all, number);
  int wanted = is_picked(top_k) ? (int)top_k : 1;
  int count =
      find_best(&source, begin, LESSER(begin + stretch_of(n, &p->help), n), wanted, &ranks, &pick);
  long first = number * p->help.most_picks + helper * wanted;
  for (int i = LOCAL_ID; i < wanted; i += GROUP) {
    ((global KEY *)p->help.keys)[first + i] = i < count ? (KEY)ranks.keys[i] : LAST_KEY;
    p->help.positions[first + i] = i < count ? ranks.positions[i] : 0;
  }
  long words = p->help.most_passes * PAGE_WORDS;
  for (long i = helper * GROUP + LOCAL_ID; i < words; i += p->help.helpers * GROUP)
    p->help.pages[number * words + i] = 0;
#endif
}

// Leaves the best of the row in the ranks, from its helpers' picks if it has those.
INLINE int find_top(const Row *row, const Help *help, long number, int wanted,
                    local LocalState *state) {
  bool is_spread = GPU && help->helpers;
  Matrix keys = {help->keys + number * help->most_picks * sizeof(KEY), 0, sizeof(KEY)};
  Source source = {either(is_spread, keys, row->source.logits), row->source.allowed,
                   is_spread ? PICKED_KEYS : row->source.holds, row->source.words};
  int count = find_best(&source, 0, is_spread ? help->helpers * wanted : row->n, wanted,
                        &state->ranks, &state->pick);
  for (int i = LOCAL_ID; i < count && is_spread; i += GROUP)
    state->ranks.positions[i] = (uint)bounded(
        help->positions[number * help->most_picks + state->ranks.positions[i]], row->n);
  BARRIER();
  return count;
}

INLINE void store_token(const Tokens *tokens, long number, long token, ulong weight, ulong total) {
  store_index(list_item(tokens->drawn, number), tokens->drawn.size, token);
  if (tokens->logprobs.size)
    *(global float *)list_item(tokens->logprobs, number) = log_of_ratio(weight, total);
}

// The row's random number below `all`.
INLINE ulong draw_below(const Tokens *tokens, long number, ulong all) {
  bool own_seed = tokens->own_seeds;
  Draws draws = {setting_at(&tokens->seed, number),
                 tokens->stream,
                 own_seed ? 0 : tokens->first_row,
                 0,
                 {0, 0, 0, 0}};
  uint4 key = row_key(draws, own_seed ? 0 : number, LOGITS);
  uint4 fraction = block_at(key, setting_at(&tokens->start, number), 0);
  return take_below(&fraction, all);
}

// Stores the first token whose running total passes a random fraction of all that is kept.
INLINE void draw(const Row *row, const Tokens *tokens, long number, int chunks,
                 local LocalState *state) {
  ulong all = scan_tally(state->chunks, chunks, state->room), target = 0, sum = 0, total;
  long begin = 0, end = 0;
  if (chunks) {
    // First the chunk is found, and each work-item takes an equal stretch of it.
    target = draw_below(tokens, number, all);
    int chunk = count_short_of(state->chunks, chunks, target + 1);
    target -= chunk ? state->chunks[chunk - 1] : 0;
    begin = chunk * row->chunk + LOCAL_ID * (row->chunk / GROUP);
    end = LESSER(begin + row->chunk / GROUP, row->n);
  }
  // Then the one work-item whose stretch has the target is found, and it looks for the token.
  for (long column = begin; GROUP > 1 && column < end; column += LANES)
    sum += sum_lanes(kept_weights(row, column));
  ulong before = group_scan(state->room, sum, &total);
  if (GROUP > 1 && before + sum <= target) end = begin;
  for (long column = begin; column < end && before <= target; column += LANES) {
    LANES_OF(ulong) weights = {kept_weights(row, column)};
    ulong through = before + sum_lanes(weights.vector), weight = 0;
    int passed = -1;
    if (through > target) UNROLLED
      for (int lane = 0; lane < LANES; lane++) {
        if (before <= target) {
          passed = lane;
          weight = weights.lane[lane];
        }
        before += weights.lane[lane];
      }
    if (passed >= 0) store_token(tokens, number, column + passed, weight, all);
    before = through;
  }
}

// One row's settings. The floats are given as their bits.
typedef struct {
  uint temperature, top_p, min_p;
  // As the caller gave it, and as `top_k_of` does.
  long given_k, top_k;
} RowSettings;

INLINE RowSettings find_settings(const Filters *filters, long number, long n) {
  RowSettings settings = {.temperature = float_setting(&filters->temperature, number),
                          .top_p = float_setting(&filters->top_p, number),
                          .min_p = float_setting(&filters->min_p, number),
                          .given_k = (long)setting_at(&filters->top_k, number),
                          .top_k = top_k_of(filters, number, n)};
  return settings;
}

// What is wrong with a row, if `kind` is not 0, and the value for the message.
typedef struct {
  long kind, value;
} Flaw;

INLINE Flaw find_flaw(const RowSettings *settings, KEY top_key) {
  if (settings->temperature >= 0x7f800000u) return (Flaw){BAD_TEMPERATURE, settings->temperature};
  if (settings->given_k < -1) return (Flaw){BAD_TOP_K, settings->given_k};
  if (settings->top_p > ONE) return (Flaw){BAD_TOP_P, settings->top_p};
  if (settings->min_p > ONE) return (Flaw){BAD_MIN_P, settings->min_p};
  if (top_key <= ALWAYS) return (Flaw){BAD_LOGIT, top_key == ALWAYS};
  return (Flaw){top_key == NEVER ? NO_LOGIT : 0, 0};
}

// Sets how the row's logits turn into weights, and the least weight that min-p keeps.
INLINE void set_scale(Row *row, const RowSettings *settings, KEY top_key, long n) {
  row->scale.top = bits_of_keys((Keys)top_key).s0;
  row->scale.rate = rate_of(settings->temperature);
  row->scale.down = down_of(n);
  row->least = part_of(settings->min_p, 1ul << (40 - row->scale.down));
}

INLINE void store_cut(global LogitCut *cut, const Row *row, uint min_p) {
  cut->key = row->cut_key;
  cut->position = row->cut_position;
  cut->least = row->least;
  cut->top = row->scale.top;
  cut->rate = REINTERPRET(uint, row->scale.rate);
  cut->deepest = REINTERPRET(uint, row->least == 1 ? depth_of_fraction(min_p) : -1.0f);
}

HEAVY_KERNEL sample_logits(const SampleLogits *p, long group) {
  local LocalState state;
  const Logits *all = &p->all;
  long share_number = group;
  long helper = split_off(&share_number, p->help.groups_per_row);
  Share share = find_share(p->rows, share_number);
  long number = share.begin;
  long n = all->grid.width;
  long stretch = GPU && p->help.helpers ? stretch_of(n, &p->help) : 0;
  bool helps = GPU && p->help.groups_per_row.value > 1;
  bool writes = !helps && !is_stopped(p->gate);
  // A work-group reports only its first bad row, and a helper leaves that to the last launch.
  bool has_reported = helps;
  do {
    RowSettings settings = find_settings(&p->filters, number, n);
    Row row = {.source = find_source(all, number), .n = n, .chunk = chunk_of(n), .cut_key = NEVER};
    int wanted = is_picked(settings.top_k) ? (int)settings.top_k : 1;
    int picked = find_top(&row, &p->help, number, wanted, &state);
    KEY top_key = (KEY)state.ranks.keys[0];
    uint top_position = state.ranks.positions[0];

    Flaw flaw = find_flaw(&settings, top_key);
    if (flaw.kind && !has_reported && LOCAL_ID == 0)
      report(p->check, group, number, flaw.kind, flaw.value, top_position);
    has_reported |= flaw.kind != 0;

    bool is_greedy = settings.top_k == 1 && !p->stores_cuts;
    if (is_greedy && !flaw.kind && writes && LOCAL_ID == 0)
      store_token(&p->tokens, number, top_position, 1, 1);
    if (GROUP == 1 && is_greedy) continue;
    if (flaw.kind || is_greedy) {
      // A row with nothing left to do must still go through every barrier, so it is made empty.
      row.n = 0;
      top_key = 0;
      settings.top_k = 0;
      settings.top_p = ONE;
      settings.min_p = 0;
    }

    set_scale(&row, &settings, top_key, n);
    int chunks = row.n ? (int)((uint)(n - 1) / (uint)row.chunk) + 1 : 0;
    Search search = {settings.top_k, settings.top_p, is_picked(settings.top_k) ? picked : 0,
                     chunks};
    StoredPasses stored = {
        .page = p->help.pages + number * p->help.most_passes * PAGE_WORDS,
        .findings = p->help.findings + number * p->help.most_passes * FINDINGS_WORDS,
        .passes = (int)p->help.passes,
        .helps = helps,
        .begin = helper * stretch,
        .end = LESSER((helper + 1) * stretch, n)};
    find_cut(&row, search, &stored, &state);

    if (p->stores_cuts && !helps && LOCAL_ID == 0)
      store_cut(p->cuts + number, &row, settings.min_p);
    draw(&row, &p->tokens, number, writes && !p->stores_cuts ? chunks : 0, &state);
  } while (++number < share.end);
}

// Copies the logits, with -inf for each token that the stored cut drops. A work-item takes pieces
// of a row.
KERNEL mask_logits(const MaskLogits *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->all.grid;
  Tile tile = find_tile(grid, work_item(group));
  Source source = find_source(&p->all, tile.outer);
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

#include "sample/picked_draws.cl"
