// The sums of reduce.cl for one dense column of f32. Their order leaves a span nothing to do side
// by side, so its blocks of FAN terms go side by side with those of other spans.

#define TIGHT
#define WITH_KNOWN(terms) \
  terms.x.stored = OWN_TYPE, terms.x.row = SIZE, terms.factors.stored = 0, terms.index.size = 0

#include "shared/staged.cl"
#include "span/nodes.cl"

INLINE void store_sum(const ReduceSpans *p, Matrix out, long i, long count, NUMBER sum) {
  Strip strip = {0, 0, 1};
  Action action = {p->outcome.adds ? OP_ADD : OP_COPY, p->outcome.alpha};
  if (count > 0)
    apply_vector(out, i, strip, 0, action, finish(sum, p->terms.op, count));
  else if (!p->outcome.adds)
    store_vector(out, i, strip, 0, from_bits(p->outcome.empty));
}

INLINE NUMBER sum_alone(const Forest *forest, const Run *run) {
  Strip strip = {0, 0, 1};
  Partial total[STRIP];
  join_run(&forest->tree, run, strip, total);
  return total->value;
}

#if GPU

// A group takes a tile of spans.
KERNEL reduce_columns(const ReduceSpans *p, long group) {
  local Stage stage;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, group);
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  long i = tile.row + SEAT, start = 0, count = 0;
  bool has_span = i < tile.row_end && !is_stopped(p->gate);
  int staged = 0;
  NUMBER sum = NO_TERMS;
  if (has_span) {
    Forest forest = find_forest(grid, &p->trees, &terms, tile.outer);
    Span span = span_at(&forest.bounds, i);
    count = span.start < span.end ? span.end - span.start : 0, start = span.start;
    if (!count) span.end = span.start;
    Run run = run_of_span(&forest, i, span);
    staged = (int)(run.levels ? count % FAN : count), run.count -= staged;
    if (run.count) sum = sum_alone(&forest, &run);
  }
  sum = join_staged(&terms, start + count - staged, staged, sum, &stage);
  if (!has_span) return;
  Matrix out = find_matrix(grid, &p->out, tile.outer);
  out.stored = p->outcome.stored;
  store_sum(p, out, i, count, sum);
}

#else

#define SIDE 16
#define BATCH 256

typedef struct {
  // With room for one more span's, and for a store that passes those.
  long starts[BATCH + 3 * FAN];
  int counts[BATCH + 3 * FAN], follows[BATCH + 3 * FAN];
  float sums[BATCH + 3 * FAN];
} Blocks;

#define PUT_8(type, at, x) (((struct __attribute__((packed)) { type##8 all; } *)(at))->all = (x))
#define QUARTER(j) ((global struct __attribute__((packed)) { float4 all; } *)(x + starts[j]))->all
#define QUARTERS(j) (float16)(QUARTER(j), QUARTER(j + 4), QUARTER(j + 8), QUARTER(j + 12))
#define ZIP(u, v, i, j) u.s##i, v.s##i, u.s##j, v.s##j
#define LOW_ZIP(u, v) (float16)(ZIP(u, v, 0, 1), ZIP(u, v, 4, 5), ZIP(u, v, 8, 9), ZIP(u, v, c, d))
#define HIGH_ZIP(u, v) (float16)(ZIP(u, v, 2, 3), ZIP(u, v, 6, 7), ZIP(u, v, a, b), ZIP(u, v, e, f))

// Sums SIDE blocks, a lane each. It reads whole quarters of a vector, past a short block's end.
INLINE void sum_side_by_side(global const float *x, const long *starts, const int *counts,
                             float *sums) {
  union {
    int16 vector;
    int lane[SIDE];
  } left;
  union {
    float16 vector;
    float lane[SIDE];
  } sum = {(float16)NO_TERMS};
  int most = 0;
  UNROLLED for (int i = 0; i < SIDE; i++)
    left.lane[i] = counts[i], most = GREATER(most, counts[i]);
  ROLLED for (int done = 0; done < LESSER(most, FAN); done += 4, x += 4, left.vector -= 4) {
    float16 p = QUARTERS(0), q = QUARTERS(1), r = QUARTERS(2), s = QUARTERS(3);
    float16 low = LOW_ZIP(p, r), lower = LOW_ZIP(q, s), high = HIGH_ZIP(p, r),
            higher = HIGH_ZIP(q, s);
    float16 terms[4] = {LOW_ZIP(low, lower), HIGH_ZIP(low, lower), LOW_ZIP(high, higher),
                        HIGH_ZIP(high, higher)};
    UNROLLED for (int i = 0; i < 4; i++)
      sum.vector += left.vector > i ? terms[i] : (float16)NO_TERMS;
  }
  UNROLLED for (int i = 0; i < SIDE; i++)
    sums[i] = sum.lane[i];
}

// A work-item takes a tile of spans, in batches. Few branches depend on their lengths.
KERNEL reduce_columns(const ReduceSpans *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Forest forest = find_forest(grid, &p->trees, &terms, tile.outer);
  Matrix out = find_matrix(grid, &p->out, tile.outer);
  out.stored = p->outcome.stored;
  long longest = forest.tree.slides ? SHORTEST_SLID - 1 : FAN * FAN - 1,
       readable = p->terms.length - FAN;
  int8 steps = (int8)(0, 1, 2, 3, 4, 5, 6, 7) * FAN;
  Blocks blocks;
  for (long next = tile.row; next < tile.row_end;) {
    long numbers[BATCH];
    int lasts[BATCH], lengths[BATCH], spans = 0, listed = 0;
    for (; next < tile.row_end && listed < BATCH; next++) {
      Span span = span_at(&forest.bounds, next);
      long count = span.start < span.end ? span.end - span.start : 0;
      if (RARELY(!count || count > longest || span.end > readable)) {
        if (!count) span.end = span.start;
        Run run = run_of_span(&forest, next, span);
        store_sum(p, out, next, count, count ? sum_alone(&forest, &run) : 0);
        continue;
      }
      ROLLED for (int done = 0, at = listed; done < count; done += 8 * FAN, at += 8) {
        PUT_8(long, blocks.starts + at, span.start + done + CAST(long8, steps));
        PUT_8(int, blocks.counts + at, (int)count - done - steps);
        PUT_8(int, blocks.follows + at, done + steps);
      }
      listed += ((int)count + FAN - 1) / FAN;
      numbers[spans] = next, lengths[spans] = (int)count, lasts[spans++] = listed - 1;
    }
    UNROLLED for (int i = 0; i < SIDE; i++)
      blocks.starts[listed + i] = blocks.counts[listed + i] = 0;
    for (int i = 0; i < listed; i += SIDE) {
      if (terms.lead) UNROLLED
        for (int j = 0; j < SIDE; j++) {
          PREFETCH(terms.x.base + blocks.starts[i + j] * SIZE + BYTES_AHEAD);
          PREFETCH(terms.x.base + blocks.starts[i + j] * SIZE + BYTES_AHEAD + CACHE_LINE);
        }
      sum_side_by_side((global const float *)terms.x.base, blocks.starts + i, blocks.counts + i,
                       blocks.sums + i);
    }
    // Only a span's last block is short, so its sum is that of its blocks from left to right.
    float2 sum = (float2)0;
    for (int i = 0; i < listed; i++) {
      int2 follows = (int2)(-blocks.follows[i]);
      sum = (follows < 0 ? sum : (float2)NO_TERMS) + blocks.sums[i];
      blocks.sums[i] = sum.x;
    }
    for (int i = 0; i < spans; i++)
      store_sum(p, out, numbers[i], lengths[i], blocks.sums[lasts[i]]);
  }
}

#endif
