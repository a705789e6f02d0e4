// gpu: `sample_logits` where the host knows that every row keeps only a few tokens. The draw is
// then among those that were picked while the largest logit was found, so a work-group stops as
// soon as it has them. The tokens are those that the general kernel gives.

// Whether this work-item has the group's best token. It starts with a barrier.
#if GPU
INLINE bool has_the_best(KEY key, uint position, local uint *lowest) {
  uint words[3] = {(uint)((ulong)key >> 32), (uint)key, position};
  bool is_best = true;
  BARRIER();
  for (int i = LOCAL_ID; i < 3; i += GROUP) lowest[i] = UINT_MAX;
  BARRIER();
  UNROLLED for (int i = sizeof(KEY) == 8 ? 0 : 1; i < 3; i++) {
    if (is_best) atomic_min(lowest + i, words[i]);
    BARRIER();
    is_best &= lowest[i] == words[i];
  }
  return is_best;
}
#endif

// Every row is known to be greedy. Helpers each leave the best of their part of a row, and a second
// launch then takes the best of those.
KERNEL greedy_tokens(const GreedyTokens *p, long group) {
#if GPU
  local uint lowest[3];
  local int has_reported;
  const SampleLogits *job = &p->job;
  const Help *help = &job->help;
  long share_number = group;
  long helper = split_off(&share_number, help->groups_per_row);
  Share share = find_share(job->rows, share_number);
  long number = share.begin;
  bool helps = help->groups_per_row.value > 1;
  long n = helps || !help->helpers ? job->all.grid.width : 0;
  if (LOCAL_ID == 0) has_reported = 0;
  do {
    Source source = find_source(&job->all, number);
    global KEY *picked_keys = (global KEY *)help->keys + number * help->most_picks;
    global uint *picked_positions = help->positions + number * help->most_picks;
    KEY key = LAST_KEY;
    uint position = UINT_MAX;
    long step = help->groups_per_row.value * GROUP * LANES;
    for (long column = (helper * GROUP + LOCAL_ID) * LANES; column < n; column += 2 * step) {
      LANES_OF(KEY) first = {load_keys(&source, column, n)};
      LANES_OF(KEY) second = {load_keys(&source, column + step, n)};
      UNROLLED for (int i = 0; i < 2 * LANES; i++) {
        KEY next = i < LANES ? first.lane[i % LANES] : second.lane[i % LANES];
        if (next < key) position = (uint)(column + i / LANES * step) + i % LANES;
        key = LESSER(key, next);
      }
    }
    for (int i = LOCAL_ID; i < help->helpers && !helps; i += GROUP) {
      KEY next = picked_keys[i];
      uint next_position = picked_positions[i];
      if (goes_before(next, next_position, key, position)) position = next_position;
      key = LESSER(key, next);
    }
    bool is_best = has_the_best(key, position, lowest);
    if (is_best && helps) {
      picked_keys[helper] = key;
      picked_positions[helper] = position;
    } else if (is_best) {
      RowSettings settings = find_settings(&job->filters, number, job->all.grid.width);
      Flaw flaw = find_flaw(&settings, key);
      if (flaw.kind && !has_reported) {
        report(job->check, group, number, flaw.kind, flaw.value, position);
        has_reported = 1;
      }
      if (!flaw.kind && !is_stopped(job->gate)) store_token(&job->tokens, number, position, 1, 1);
    }
  } while (++number < share.end);
#endif
}

// Every row has a top_k of at most GROUP, so a work-item takes one picked token. The general kernel
// sums the weights in the order of the tokens' positions, and so does this.
HEAVY_KERNEL draw_from_picks(const DrawFromPicks *p, long group) {
#if GPU
  local LocalState state;
  const SampleLogits *job = &p->job;
  const Logits *all = &job->all;
  Share share = find_share(job->rows, group);
  long number = share.begin;
  long n = all->grid.width;
  bool writes = !is_stopped(job->gate);
  bool has_reported = false;
  do {
    RowSettings settings = find_settings(&job->filters, number, n);
    Row row = {.source = find_source(all, number), .n = n};
    int picked = find_top(&row, &job->help, number, (int)settings.top_k, &state);
    KEY top_key = (KEY)state.ranks.keys[0];
    Flaw flaw = find_flaw(&settings, top_key);
    if (flaw.kind && !has_reported && LOCAL_ID == 0)
      report(job->check, group, number, flaw.kind, flaw.value, state.ranks.positions[0]);
    has_reported |= flaw.kind != 0;
    if (flaw.kind || !writes) {
      picked = 0;
      top_key = 0;
      settings.top_p = ONE;
      settings.min_p = 0;
    }
    set_scale(&row, &settings, top_key, n);
    ulong weight = LOCAL_ID < picked ? weight_of((KEY)state.ranks.keys[LOCAL_ID], row.scale) : 0;

    // Weights fall with the rank, so each filter keeps the first few.
    ulong total;
    ulong likelier = group_scan(state.room, weight, &total);
    bool is_kept = likelier < part_of(settings.top_p, total) || LOCAL_ID == 0;
    if (!is_kept || weight < row.least) weight = 0;
    if (LOCAL_ID == 0) state.listed = 0;
    state.histogram[LOCAL_ID] = weight;
    BARRIER();
    if (weight) atomic_inc(&state.listed);
    BARRIER();
    if (weight) {
      uint position = state.ranks.positions[LOCAL_ID];
      ulong before = 0;
      ulong kept = 0;
      _Pragma("unroll 4") for (int i = 0; i < state.listed; i++) {
        before += state.ranks.positions[i] < position ? state.histogram[i] : 0;
        kept += state.histogram[i];
      }
      ulong target = draw_below(&job->tokens, number, kept);
      if (before <= target && target < before + weight)
        store_token(&job->tokens, number, position, weight, kept);
    }
  } while (++number < share.end);
#endif
}
