// Reduces given spans. A work-item takes strips of one node or one span. All spans of a sequence
// share its tree, so a span costs at most 2 FAN rows for each level, however long it is.

struct Terms {
  Matrix x;
  long op;
  long rows_ahead, columns_ahead;  // cpu: what to prefetch
};

INLINE Terms find_terms(const Grid *grid, Matrix x, long op) {
  bool wide = grid->tile_pieces > 4;
  Terms terms = {x, op, wide ? 0 : 16 / grid->tile_pieces, wide ? 2 * STRIP * LANES : 0};
  return terms;
}

INLINE Partial load_term(const Terms *terms, long row, const Strip *strip) {
  if (LANES > 1)
    prefetch_strip(terms->x, row + terms->rows_ahead, strip->column[0] + terms->columns_ahead);
  Partial term;
  EACH_VECTOR(v) {
    term.value[v] = oriented(load_numbers(terms->x, row, strip->column[v]), terms->op);
#ifdef WINNER
    term.position[v] = (Longs)row;
#endif
  }
  return term;
}

// Whether mark_nodes marked this node or one above it.
INLINE bool is_needed(global const uint *marks, long length, int level, long node) {
  for (; node < length >> (level * FAN_BITS); level++, node /= FAN)
    if (marks[level_start(length, level) + node / FAN] >> (node % FAN) & 1) return true;
  return false;
}

KERNEL build_level(Grid grid, long level, TABLE(nodes), OPERAND(x), long length, long op,
                   global const uint *marks, long marks_stride) {
  Tile tile = find_tile(&grid, get_global_id(0));
  Terms terms = find_terms(&grid, MATRIX(x, tile.outer), op);
  Tree tree = {&terms, length, FIND_TABLE(nodes, tile.outer)};
  EACH_ROW(node, tile) {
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

KERNEL reduce_spans(Grid grid, GATE, TABLE(nodes), OPERAND(x), long length, long op, BOUNDS,
                    OPERAND(out), Outcome outcome, OPERAND(index), long index_size) {
  if (STOPPED) return;
  Tile tile = find_tile(&grid, get_global_id(0));
  Terms terms = find_terms(&grid, MATRIX(x, tile.outer), op);
  Tree tree = {&terms, length, FIND_TABLE(nodes, tile.outer)};
  Bounds bounds = FIND_BOUNDS(tile.outer);
  Matrix out = MATRIX(out, tile.outer);
#ifdef WINNER
  Matrix index = MATRIX(index, tile.outer);
#endif
  EACH_ROW(i, tile) {
    Span span = span_at(&bounds, i);
    EACH_PIECE(number, tile) {
      Strip strip = find_strip(&grid, number);
      Partial total;
      if (span.start < span.end) {
        if (LANES > 1) prefetch_strip(out, i, strip.column[0] + 4 * STRIP * LANES);
        total = join_range(&tree, 0, span.start, span.end, &strip);
        EACH_VECTOR(v) {
          Numbers x = op == OP_MEAN ? mean_of(total.value[v], span.end - span.start)
                                    : oriented(total.value[v], op);
          if (outcome.wanted) apply_vector(out, i, &strip, v, outcome.op, outcome.alpha, x);
        }
      } else if (outcome.wanted && outcome.op == OP_COPY) {
        EACH_VECTOR(v) store_vector(out, i, &strip, v, (Words)((WORD)outcome.empty));
      }
#ifdef WINNER
      EACH_VECTOR(v) {
        store_indexes(cell(index, i, strip.column[v]), index.column, index_size, strip.first[v],
                      LANES, span.start < span.end ? total.position[v] : (Longs)(-1));
      }
#endif
    }
  }
}
