// The gradient of span_reduce. Spans were cut into aligned blocks and sorted by block
// (list_blocks). Each block sums the gradients of its spans; each row then sums its blocks.
// Nothing is subtracted, and a span costs the logarithm of its length.
//
// With -D ROUTED (max and min) a block takes only the spans whose winner lies in it. That row wins
// the block too, so the block's whole sum goes to one row.

struct Terms {
  Matrix grad, winners;
  Entries entries;
  Bounds bounds;
  long op;
};

INLINE Partial load_term(const Terms *terms, long i, long column) {
  long number = position_at(&terms->entries, i);
  Partial term;
  term.value = load_numbers(terms->grad, number, column);
#ifdef ROUTED
  long block = (long)key_at(&terms->entries, i);
  int level = lowest_bit(block + 1);
  Longs winner = load_longs(cell(terms->winners, number, column), 8, 0, LANES);
  Longs inside = winner >> level == (Longs)(block >> (level + 1));
  term.value = CONVERT(FLAG, inside) ? term.value : NO_TERMS;
  term.position = inside ? winner : (Longs)(-1);
#else
  if (terms->op == OP_MEAN) {
    Span span = span_at(&terms->bounds, number);
    term.value = mean_of(term.value, span.end - span.start);
  }
#endif
  return term;
}

#define GRAD_TERMS OPERAND(grad), OPERAND(winners), ENTRIES, BOUNDS, long op
#define GRAD_TREE(tile)                                                                           \
  Terms terms = {MATRIX(grad, tile.outer), MATRIX(winners, tile.outer), FIND_ENTRIES(tile.outer), \
                 FIND_BOUNDS(tile.outer), op};                                                    \
  Tree tree = {&terms, entry_layout.count, FIND_TABLE(nodes, tile.outer), 0}

HEAVY_KERNEL build_level(Grid grid, long level, TABLE(nodes), GATE, GRAD_TERMS) {
  if (STOPPED) return;
  Tile tile = find_tile(&grid, get_global_id(0));
  GRAD_TREE(tile);
  build_group_nodes(&grid, tile, &tree, &terms.entries, (int)level);
}

// `sum_rows` says where each block's sum went, and is -1 for the others. A sum's row is its block's
// number or its first entry's, whichever needs the smaller table.
HEAVY_KERNEL sum_blocks(Grid grid, TABLE(nodes), GATE, GRAD_TERMS, TABLE(sums),
                        global long *sum_rows, long sum_rows_stride) {
  if (STOPPED) return;
  Tile tile = find_tile(&grid, get_global_id(0));
  GRAD_TREE(tile);
  Table sums = FIND_TABLE(sums, tile.outer);
  EACH_ROW (first, tile) {
    if (!is_edge(&terms.entries, first, -1)) continue;
    long count = find_edge(&terms.entries, first, 1) - first + 1;
    long block = (long)key_at(&terms.entries, first);
    long row = sums_rows == entry_layout.count ? first : block;
    if (tile.piece == 0 && (tile.outer == 0 || sum_rows_stride != 0))
      sum_rows[tile.outer * sum_rows_stride + block] = row;
    EACH_STRIP (strip, &grid, tile) {
      Partial total[STRIP];
      join_range(&tree, first, 0, count, strip, total);
      store_partials(sums, row, strip, total);
    }
  }
}

KERNEL spread_blocks(Grid grid, GATE, OPERAND(out), TABLE(sums), global const long *sum_rows,
                     long sum_rows_stride) {
  if (STOPPED) return;
  Tile tile = find_tile(&grid, get_global_id(0));
  Matrix out = MATRIX(out, tile.outer);
  Table sums = FIND_TABLE(sums, tile.outer);
  sum_rows += tile.outer * sum_rows_stride;
  EACH_ROW (row, tile) {
    ulong levels = 0;
    for (int level = 0; row >> level < grid.rows >> level; level++)
      levels |= (ulong)(sum_rows[block_number(level, row)] >= 0) << level;
    EACH_STRIP (strip, &grid, tile) {
      Numbers total[STRIP];
      EACH_OF_STRIP (v, strip) total[v] = (Numbers)0;
      for (ulong left = levels; left; left &= left - 1) {
        long sum_row = sum_rows[block_number(lowest_bit(left), row)];
        EACH_OF_STRIP (v, strip) {
          Partial sum = load_partial(sums, sum_row, strip.piece + v);
#ifdef ROUTED
          sum.value = CONVERT(FLAG, sum.position == (Longs)row) ? sum.value : NO_TERMS;
#endif
          total[v] = plus(total[v], sum.value);
        }
      }
      EACH_OF_STRIP (v, strip) store_vector(out, row, strip, v, encode(total[v]));
    }
  }
}
