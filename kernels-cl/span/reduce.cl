// Reduces given spans. A work-item takes strips of one node or one span. All spans of a sequence
// share its tree, so a span costs at most 2 FAN rows for each level, however long it is.

struct Terms {
  Matrix x;
  long op, lead;
  bool unbroken;  // the tile's rows follow each other in memory
};

INLINE Partial load_term(const Terms *terms, long row, long column) {
  if (LANES > 1 && terms->unbroken)
    prefetch_pages(cell(terms->x, row, 0) + column * SIZE, sizeof(Words));
  else if (LANES > 1)
    PREFETCH(cell(terms->x, row + terms->lead, 0) + column * SIZE);
  Partial term;
  term.value = oriented(load_numbers(terms->x, row, column), terms->op);
#ifdef WINNER
  term.position = (Longs)row;
#endif
  return term;
}

#define SPAN_TERMS OPERAND(x), long length, long op, long longest_direct
#define SPAN_TREE(tile)                                                                 \
  Terms terms = {MATRIX(x, tile.outer), op, rows_ahead(&grid)};                         \
  terms.unbroken = grid.tile_pieces >= grid.pieces && terms.x.row == grid.width * SIZE; \
  Tree tree = {&terms, length, FIND_TABLE(nodes, tile.outer), longest_direct}

// Whether mark_nodes marked this node or one above it.
INLINE bool is_needed(global const uint *marks, long length, int level, long node) {
  for (; node < length >> (level * FAN_BITS); level++, node /= FAN)
    if (marks[level_start(length, level) + node / FAN] >> (node % FAN) & 1) return true;
  return false;
}

KERNEL build_level(Grid grid, long level, TABLE(nodes), SPAN_TERMS, global const uint *marks,
                   long marks_stride) {
  Tile tile = find_tile(&grid, get_global_id(0));
  SPAN_TREE(tile);
  EACH_ROW (node, tile) {
    if (is_needed(marks + tile.outer * marks_stride, length, (int)level, node))
      build_node(&grid, tile, &tree, (int)level, node << (level * FAN_BITS));
  }
}

// Mirrors reduce.rs.
typedef struct {
  long wanted;  // 0 if only the positions are
  long op;      // OP_ADD or OP_COPY
  ulong alpha, empty;
} Outcome;

HEAVY_KERNEL reduce_spans(Grid grid, GATE, TABLE(nodes), SPAN_TERMS, BOUNDS, OPERAND(out),
                          Outcome outcome, OPERAND(index), long index_size) {
  if (STOPPED) return;
  Tile tile = find_tile(&grid, get_global_id(0));
  SPAN_TREE(tile);
  Bounds bounds = FIND_BOUNDS(tile.outer);
  Matrix out = MATRIX(out, tile.outer);
#ifdef WINNER
  Matrix index = MATRIX(index, tile.outer);
#endif
  EACH_ROW (i, tile) {
    Span span = span_at(&bounds, i);
    long count = span.start < span.end ? span.end - span.start : 0;
    EACH_STRIP (strip, &grid, tile) {
      Partial total[STRIP];
      if (count) join_range(&tree, 0, span.start, span.end, strip, total);
      EACH_OF_STRIP (v, strip) {
        if (outcome.wanted && count) {
          PREFETCH(cell(out, i + terms.lead, column_of(strip, v)));
          apply_vector(out, i, strip, v, outcome.op, outcome.alpha,
                       finish(total[v].value, op, count));
        } else if (outcome.wanted && outcome.op == OP_COPY) {
          store_vector(out, i, strip, v, (Words)((WORD)outcome.empty));
        }
#ifdef WINNER
        store_indexes(cell(index, i, column_of(strip, v)), index.column, index_size,
                      first_lane(strip, v), LANES, count ? total[v].position : (Longs)(-1));
#endif
      }
    }
  }
}
