// Reduces each group of source rows into the row that its key names. A work-item takes strips of
// one node or one group; large groups are joined from nodes, so none has long to wait.

struct Terms {
  Matrix src;
  Entries entries;
  long op, lead;
};

// The entry whose rows to prefetch while at entry i.
INLINE long entry_ahead(const Terms *terms, long i) {
  return LESSER(i + terms->lead, terms->entries.layout.count - 1);
}

INLINE Partial load_term(const Terms *terms, long i, long column) {
  PREFETCH(cell(terms->src, position_at(&terms->entries, entry_ahead(terms, i)), column));
  Partial term = {
      oriented(load_numbers(terms->src, position_at(&terms->entries, i), column), terms->op)};
  return term;
}

#define SCATTER_TREE(tile)                                                         \
  Terms terms = {MATRIX(src, tile.outer), FIND_ENTRIES(0), op, rows_ahead(&grid)}; \
  Tree tree = {&terms, entry_layout.count, FIND_TABLE(nodes, tile.outer), 0}

KERNEL build_level(Grid grid, long level, TABLE(nodes), OPERAND(src), ENTRIES, long op) {
  Tile tile = find_tile(&grid, get_global_id(0));
  SCATTER_TREE(tile);
  build_group_nodes(&grid, tile, &tree, &terms.entries, (int)level);
}

// A group's way into its row of the destination.
typedef struct {
  Matrix dst;
  long row, later_row;  // the second is for prefetching
  long last, count;
  ulong alpha;
} Target;

// A short group is a single run, so its last term can be joined here. The source and the
// destination are then read side by side, and most groups have no other term.
INLINE void finish_vector(const Terms *terms, Target target, Strip strip, int v,
                          const Partial *total) {
  Partial joined;
  if (target.count < FAN) {
    joined = load_term(terms, target.last, column_of(strip, v));
    if (target.count > 1) joined = join(total[v], joined);
  } else {
    joined = total[v];
  }
  PREFETCH(cell(target.dst, target.later_row, column_of(strip, v)));
  apply_vector(target.dst, target.row, strip, v, terms->op, target.alpha,
               finish(joined.value, terms->op, target.count));
}

// A key is a matrix number above `row_bits` bits of row.
HEAVY_KERNEL scatter_reduce(Grid grid, GATE, TABLE(nodes), OPERAND(src), ENTRIES, long op,
                            ulong alpha, long row_bits, BANK_PARAMETERS) {
  if (STOPPED) return;
  Tile tile = find_tile(&grid, get_global_id(0));
  SCATTER_TREE(tile);
  Bank bank = FIND_BANK(tile.outer);
  ulong row_mask = (1ul << row_bits) - 1;
  EACH_ROW (first, tile) {
    if (!is_edge(&terms.entries, first, -1)) continue;
    long last = find_edge(&terms.entries, first, 1), count = last - first + 1;
    ulong key = key_at(&terms.entries, first);
    ulong later = BUILTINS ? key_at(&terms.entries, entry_ahead(&terms, last)) : 0;
    Target target = {bank_matrix(&bank, (long)(key >> row_bits)),
                     (long)(key & row_mask),
                     (long)(later & row_mask),
                     last,
                     count,
                     alpha};
    EACH_STRIP (strip, &grid, tile) {
      Partial total[STRIP];
      if (count > 1) join_range(&tree, first, 0, count - (count < FAN), strip, total);
      int done = 0;
#if STRIP > 1 && defined(SUM)
      // The same steps, with all that the usual case knows made constant.
      if (op == OP_ADD && target.dst.column == SIZE) {
        Terms adding = {terms.src, terms.entries, OP_ADD, terms.lead};
        Target dense = target;
        dense.dst.column = adding.src.column = SIZE;
        for (; done < whole_vectors(strip); done++)
          finish_vector(&adding, dense, unbounded(strip), done, total);
      }
#endif
      EACH_OF_STRIP_FROM (v, done, strip) finish_vector(&terms, target, strip, v, total);
    }
  }
}
