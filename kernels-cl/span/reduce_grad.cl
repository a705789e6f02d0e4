// The gradient of span_reduce. Spans were cut into aligned blocks and sorted by block
// (list_blocks). Each block sums the gradients of its spans; each row then sums its blocks.
// Nothing is subtracted, and a span costs the logarithm of its length.
//
// With -D ROUTED (max and min) a block takes only the spans whose winner lies in it. That row wins
// the block too, so the block's whole sum goes to one row. With SCALED (logsumexp and scores) and
// CENTRED (var and std) a block's sum is a function, which each row takes at its own height.

#include "shared/clusters.cl"
#include "shared/fault.cl"
#include "span/bounds.cl"
#include "span/rows.cl"

struct Terms {
  Matrix grad, notes;
  Entries entries;
  Bounds bounds;
  long op, notes_plane;
};

INLINE Numbers load_note(const Terms *terms, int plane, long number, long column) {
  return load_numbers_at(cell(terms->notes, number, column) + plane * terms->notes_plane,
                         terms->notes.column, 0, LANES);
}

INLINE void load_term(const Terms *terms, long i, long column, Partial *term) {
  long number = position_at(&terms->entries, i);
  term->value = load_numbers(terms->grad, number, column);
#ifdef ROUTED
  long block = (long)key_at(&terms->entries, i);
  int level = lowest_bit(block + 1);
  Longs winner = load_longs(cell(terms->notes, number, column), 8, 0, LANES);
  Longs inside = winner >> level == (Longs)(block >> (level + 1));
  term->value = CONVERT(FLAG, inside) ? term->value : NO_TERMS;
  term->position = inside ? winner : (Longs)(-1);
#elif defined(SCALED)
  Flags is_idle = term->value == (Numbers)0;
  term->value = is_idle ? (Numbers)0 : term->value / load_note(terms, 0, number, column);
  term->top = is_idle ? -INFINITE : -load_note(terms, 1, number, column);
#elif defined(CENTRED)
  Span span = span_at(&terms->bounds, number);
  Numbers slope = mean_of(term->value, span.end - span.start);
  Numbers std = sqrt(mean_of(load_note(terms, 0, number, column), span.end - span.start));
  Flags is_flat = (std == (Numbers)0) | (slope == (Numbers)0);
  term->slope = terms->op == OP_STD ? (is_flat ? (Numbers)0 : slope / std) : slope + slope;
  term->origin = load_note(terms, 1, number, column);
  term->value = passed_on(-term->slope, load_note(terms, 2, number, column));
#else
  if (terms->op == OP_MEAN) {
    Span span = span_at(&terms->bounds, number);
    term->value = mean_of(term->value, span.end - span.start);
  }
#endif
}

INLINE Terms find_terms(const Grid *grid, const GradTerms *all, long outer) {
  Terms terms = {find_data(grid, &all->grad, outer),
                 find_matrix(grid, &all->notes, outer),
                 find_entries(all->entries, outer),
                 find_bounds(grid, &all->spans, outer),
                 all->op,
                 all->notes_plane};
  return terms;
}

HEAVY_KERNEL build_level(const BuildGradLevel *p, long group) {
  if (is_stopped(p->terms.gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Tree tree = {&terms, find_partials(grid, p->terms.nodes, tile.outer), terms.entries.layout.count};
  build_cluster_nodes(grid, tile, &tree, &terms.entries, (int)p->level);
}

INLINE void mark_sum(const BlockSums *blocks, long at, long row) {
  if (blocks->by_entry)
    ((global long *)blocks->marks)[at] = row + 1;
  else
    blocks->marks[at] = 1;
}

// The row of a block's sum, or -1.
INLINE long find_sum(const BlockSums *blocks, long outer, long block) {
  long at = outer * blocks->stride + block;
  return blocks->by_entry ? ((global long *)blocks->marks)[at] - 1 : blocks->marks[at] ? block : -1;
}

HEAVY_KERNEL sum_blocks(const SumBlocks *p, long group) {
  if (is_stopped(p->terms.gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Tree tree = {&terms, find_partials(grid, p->terms.nodes, tile.outer), terms.entries.layout.count};
  PartialRows sums = find_partials(grid, p->blocks.sums, tile.outer);
  EACH_ROW (first, tile) {
    if (!is_edge(&terms.entries, first, -1)) continue;
    long count = find_edge(&terms.entries, first, 1) - first + 1;
    long block = (long)key_at(&terms.entries, first);
    long row = p->blocks.by_entry ? first : block;
    if (tile.piece == 0 && (tile.outer == 0 || p->blocks.stride != 0))
      mark_sum(&p->blocks, tile.outer * p->blocks.stride + block, row);
    EACH_STRIP (piece, tile) {
      Strip strip = find_strip(grid, tile, piece);
      Partial total[STRIP];
      Run run = {first, first, count, ALL_LEVELS};
      join_run(&tree, &run, strip, total);
      store_partials(sums, row, strip, total);
    }
  }
}

HEAVY_KERNEL spread_blocks(const SpreadBlocks *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Matrix out = find_data(grid, &p->out, tile.outer);
  PartialRows sums = find_partials(grid, p->blocks.sums, tile.outer);
  EACH_ROW (row, tile) {
    ulong levels = 0;
    for (int level = 0; row >> level < grid->rows >> level; level++)
      levels |= (ulong)(find_sum(&p->blocks, tile.outer, block_number(level, row)) >= 0) << level;
    EACH_STRIP (piece, tile) {
      Strip strip = find_strip(grid, tile, piece);
      Numbers total[STRIP];
      EACH_OF_STRIP (v, strip) total[v] = (Numbers)0;
      for (ulong left = levels; left; left &= left - 1) {
        long sum_row = find_sum(&p->blocks, tile.outer, block_number(lowest_bit(left), row));
        EACH_OF_STRIP (v, strip) {
          Partial sum;
          load_partial(sums, sum_row, strip.piece + v, &sum);
#if defined(ROUTED)
          sum.value = CONVERT(FLAG, sum.position == (Longs)row) ? sum.value : NO_TERMS;
#elif EXTRAS
          Numbers height = load_data(find_data(grid, &p->heights, tile.outer),
                                     row_named(p->index, row), column_of(strip, v), 0, LANES);
#ifdef SCALED
          sum.value = passed_on(sum.value, exp_of(height + sum.top));
#else
          sum.value = along_line(&sum, height);
#endif
#endif
          total[v] = plus(total[v], sum.value);
        }
      }
      EACH_OF_STRIP (v, strip) store_vector(out, row, strip, v, total[v]);
    }
  }
}
