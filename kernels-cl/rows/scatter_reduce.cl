// Reduces each group of source rows into the row that its key names. A work-item takes strips of
// one node or one group; large groups are joined from nodes, so none has long to wait.

struct Terms {
  Matrix src;
  Entries entries;
  long op;
  long lead;  // cpu: how many entries ahead to prefetch; 0 for further along the same row
};

INLINE Partial load_term(const Terms *terms, long i, const Strip *strip) {
  long row = position_at(&terms->entries, i);
#if !GPU
  if (terms->lead) {
    long later = LESSER(i + terms->lead, terms->entries.layout.count - 1);
    prefetch_strip(terms->src, position_at(&terms->entries, later), strip->column[0]);
  } else {
    prefetch_strip(terms->src, row, strip->column[0] + 4 * STRIP * LANES);
  }
#endif
  Partial term;
  EACH_VECTOR(v) term.value[v] = oriented(load_numbers(terms->src, row, strip->column[v]), terms->op);
  return term;
}

#define SCATTER_TREE(tile)                                                                     \
  Terms terms = {MATRIX(src, tile.outer), FIND_ENTRIES(0), op, grid.tile_pieces <= 8 ? 8 : 0}; \
  Tree tree = {&terms, entry_layout.count, FIND_TABLE(nodes, tile.outer)}

KERNEL build_level(Grid grid, long level, TABLE(nodes), OPERAND(src), ENTRIES, long op) {
  Tile tile = find_tile(&grid, get_global_id(0));
  SCATTER_TREE(tile);
  build_group_nodes(&grid, tile, &tree, &terms.entries, (int)level);
}

// A key is a matrix number above `row_bits` bits of row.
KERNEL scatter_reduce(Grid grid, GATE, TABLE(nodes), OPERAND(src), ENTRIES, long op, ulong alpha,
                      long row_bits, BANK_PARAMETERS) {
  if (STOPPED) return;
  Tile tile = find_tile(&grid, get_global_id(0));
  SCATTER_TREE(tile);
  Bank bank = FIND_BANK(tile.outer);
  EACH_ROW(first, tile) {
    if (!is_edge(&terms.entries, first, -1)) continue;
    long count = find_edge(&terms.entries, first, 1) - first + 1;
    ulong key = key_at(&terms.entries, first);
    Matrix dst = bank_matrix(&bank, (long)(key >> row_bits));
    long row = (long)(key & ((1ul << row_bits) - 1));
    EACH_PIECE(number, tile) {
      Strip strip = find_strip(&grid, number);
      prefetch_strip(dst, row, strip.column[0] + 4 * STRIP * LANES);
      Partial total = join_range(&tree, first, 0, count, &strip);
      EACH_VECTOR(v) {
        Numbers x = op == OP_MEAN ? mean_of(total.value[v], count) : oriented(total.value[v], op);
        apply_vector(dst, row, &strip, v, op, alpha, x);
      }
    }
  }
}
