// columns.cl for the cpu profile. A work-item lists the blocks of a batch of spans. It sums SIDE
// blocks at a time, one in each lane of a vector, by transposing four terms of each. It then sums
// each span's blocks in the same way. Few branches depend on the spans' lengths.

#include "span/column_sums.cl"

#if !GPU

#define SIDE 16
#define BATCH 256
// With room for one more span's blocks, and for an access that passes those.
#define ROOM (BATCH + 3 * FAN)

#define PUT_8(type, at, x) (((struct __attribute__((packed)) { type##8 all; } *)(at))->all = (x))

#if BUILTINS
#define MIX __builtin_shufflevector
#else
#define MIX(u, v, a, b, c, d, e, f, g, h) shuffle2(u, v, (uint8)(a, b, c, d, e, f, g, h))
#endif
INLINE float8 low_pairs(float8 u, float8 v) { return MIX(u, v, 0, 8, 1, 9, 4, 12, 5, 13); }
INLINE float8 high_pairs(float8 u, float8 v) { return MIX(u, v, 2, 10, 3, 11, 6, 14, 7, 15); }
INLINE float8 side_by_side(float4 u, float4 v) { return MIX(u, v, 0, 1, 2, 3, 4, 5, 6, 7); }

// `quarters` has four terms of each of eight blocks, two blocks to a vector.
INLINE float8 add_four(float8 sum, const float8 *quarters, int8 left) {
  float8 a = low_pairs(quarters[0], quarters[2]), b = low_pairs(quarters[1], quarters[3]);
  float8 c = high_pairs(quarters[0], quarters[2]), d = high_pairs(quarters[1], quarters[3]);
  float8 terms[4] = {low_pairs(a, b), high_pairs(a, b), low_pairs(c, d), high_pairs(c, d)};
  UNROLLED for (int i = 0; i < 4; i++)
    sum += left > i ? terms[i] : (float8)NO_TERMS;
  return sum;
}

// Sums SIDE blocks of x, a lane each. It reads past the end of a short one, up to FAN terms.
#define DEFINE_SUMS(name, space)                                                               \
  INLINE void name(space const float *x, const long *starts, const int *counts, float *sums) { \
    typedef space const struct __attribute__((packed)) {                                       \
      float4 all;                                                                              \
    } *Quarter;                                                                                \
    union {                                                                                    \
      int8 vector[2];                                                                          \
      int lane[SIDE];                                                                          \
    } left;                                                                                    \
    float8 sum[2] = {(float8)NO_TERMS, (float8)NO_TERMS}, quarters[4];                         \
    int most = 0;                                                                              \
    UNROLLED for (int i = 0; i < SIDE; i++)                                                    \
      left.lane[i] = counts[i], most = GREATER(most, counts[i]);                               \
    ROLLED for (int done = 0; done < LESSER(most, FAN); done += 4, x += 4) UNROLLED            \
      for (int h = 0; h < 2; h++) {                                                            \
        UNROLLED for (int i = 0; i < 4; i++)                                                   \
          quarters[i] = side_by_side(((Quarter)(x + starts[8 * h + i]))->all,                  \
                                     ((Quarter)(x + starts[8 * h + i + 4]))->all);             \
        sum[h] = add_four(sum[h], quarters, left.vector[h] - done);                            \
      }                                                                                        \
    PUT_8(float, sums, sum[0]), PUT_8(float, sums + 8, sum[1]);                                \
  }
DEFINE_SUMS(sum_terms, global)
DEFINE_SUMS(sum_blocks, private)

KERNEL reduce_columns(const ReduceSpans *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Trees trees = find_trees(grid, &p->trees, &terms, tile.outer);
  Matrix out = find_matrix(grid, &p->out, tile.outer);
  out.stored = p->outcome.stored;
  long longest = trees.tree.slides ? SHORTEST_SLID - 1 : FAN * FAN - 1,
       readable = p->terms.length - FAN;
  int8 steps = (int8)(0, 1, 2, 3, 4, 5, 6, 7) * FAN;
  bool is_plain = out.stored == OWN_TYPE && !p->outcome.adds && from_bits(p->outcome.alpha) == 1 &&
                  p->terms.op == OP_SUM;
  for (long next = tile.row; next < tile.row_end;) {
    long starts[ROOM], firsts[ROOM], numbers[BATCH];
    int counts[ROOM], blocks[ROOM], lengths[BATCH], spans = 0, listed = 0;
    float block_sums[ROOM], sums[ROOM];
    for (; next < tile.row_end && listed < BATCH; next++) {
      Span span = span_at(&trees.bounds, next);
      long count = span.start < span.end ? span.end - span.start : 0;
      if (RARELY(!count || count > longest || span.end > readable)) {
        if (!count) span.end = span.start;
        Run run = run_of_span(&trees, next, span);
        store_sum(p, out, next, count, count ? sum_alone(&trees, &run) : 0);
        continue;
      }
      ROLLED for (int done = 0, at = listed; done < count; done += 8 * FAN, at += 8) {
        PUT_8(long, starts + at, span.start + done + CAST(long8, steps));
        PUT_8(int, counts + at, (int)count - done - steps);
      }
      numbers[spans] = next;
      lengths[spans] = (int)count;
      firsts[spans] = listed;
      listed += blocks[spans++] = ((uint)count + FAN - 1) / FAN;
    }
    UNROLLED for (int i = 0; i < SIDE; i++)
      starts[listed + i] = counts[listed + i] = firsts[spans + i] = blocks[spans + i] = 0;
    for (int i = 0; i < listed; i += SIDE) {
      UNROLLED for (int j = 0; j < 2 * SIDE; j++)
        if (terms.ahead)
          PREFETCH(terms.x.base + starts[i + j / 2] * SIZE + BYTES_AHEAD + j % 2 * CACHE_LINE);
      sum_terms((global const float *)terms.x.base, starts + i, counts + i, block_sums + i);
    }
    // Only a span's last block is short, so its sum is that of its blocks from left to right.
    for (int i = 0; i < spans; i += SIDE) sum_blocks(block_sums, firsts + i, blocks + i, sums + i);
    for (int i = 0; i < spans && is_plain; i++) *(global float *)cell(out, numbers[i], 0) = sums[i];
    for (int i = 0; i < spans && !is_plain; i++) store_sum(p, out, numbers[i], lengths[i], sums[i]);
  }
}

#endif
