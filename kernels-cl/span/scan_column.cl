// cpu: the scan of one column of the work type, in one pass and with no stored nodes. A work-item
// takes whole spans, and keeps for each level of the tree the join of the siblings that it has so
// far.

// No span has 2^60 terms.
#define COLUMN_LEVELS 12

typedef struct {
  // `siblings[0]` is the join of whole blocks. `higher` is that of all the other levels.
  Partial siblings[COLUMN_LEVELS], higher;
} ColumnTree;

// Takes block number `blocks`, counted from 1, when it has completed a node of level 2.
OUTLINED void carry_blocks(ColumnTree *tree, long blocks) {
  int top = highest_bit(blocks) / FAN_BITS;
  if (blocks == node_size(top)) start_identity(tree->siblings + top);
  for (int level = 0; blocks % FAN == 0; level++, blocks /= FAN) {
    join(tree->siblings + level + 1, tree->siblings + level);
    start_identity(tree->siblings + level);
  }
  start_identity(&tree->higher);
  for (int level = top; level > 0; level--) join(&tree->higher, tree->siblings + level);
}

INLINE void store_scanned(Address at, const Partial *earlier, const Partial *later, long op,
                          Numbers empty) {
  Partial total;
  set_partial(&total, earlier);
  join(&total, later);
  *(global Numbers *)at = has_no_terms(&total) ? empty : result_of(&total, op, 1, 0);
}

// Stores the results of the first `count` terms at `from`, with the first at `to`.
INLINE void scan_column(Matrix from, Matrix to, long count, long op, Numbers empty, bool skips) {
  Matrix no_factors = {0, 0, 0, 0};
  ColumnTree tree;
  start_identity(tree.siblings);
  start_identity(&tree.higher);
  for (long done = 0; done < count;) {
    Partial earlier, open;
    set_partial(&earlier, &tree.higher);
    join(&earlier, tree.siblings);
    start_identity(&open);
    ROLLED for (long end = LESSER(done + FAN, count); done < end; done++) {
      Numbers x = *(global Numbers *)cell(from, done, 0);
      Partial term;
      start_partial(&term, x, no_factors, done, op);
      if (skips) leave_out(&term, is_nan(x));
      join(&open, &term);
      store_scanned(cell(to, done, 0), &earlier, &open, op, empty);
    }
    if (done % FAN != 0) return;
    // A full block is a sibling of the earlier ones, which changes how its last result is
    // bracketed.
    join(tree.siblings, &open);
    if (done % node_size(2) == 0) carry_blocks(&tree, done / FAN);
    store_scanned(cell(to, done - 1, 0), &tree.higher, tree.siblings, op, empty);
  }
}

KERNEL scan_columns(const ScanColumns *p, long group) {
#if !GPU && LANES == 1
  const ScanSpans *job = &p->job;
  if (is_stopped(job->gate)) return;
  const Grid *grid = &job->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &job->terms, tile.outer);
  Trees trees = find_trees(grid, &job->trees, &terms, job->terms.length, tile.outer);
  Matrix out = find_data(grid, &job->out, tile.outer);
  Numbers empty = from_bits(job->empty);
  EACH_ROW (i, tile) {
    Span span = span_at(&trees.bounds, i);
    long count = GREATER(span.end - span.start - job->is_exclusive, 0);
    Matrix from = {cell(terms.x, span.start, 0), terms.x.row, 0, 0};
    Matrix to = {cell(out, span.end - count, 0), out.row, 0, 0};
    // The rows between the span before and this one's first result have no terms, nor have those
    // after the last.
    long row = i ? span_at(&trees.bounds, i - 1).end : 0;
    for (; row < span.end - count; row++) *(global Numbers *)cell(out, row, 0) = empty;
    for (row = span.end; i == job->count - 1 && row < job->terms.length; row++)
      *(global Numbers *)cell(out, row, 0) = empty;
    if (FLOATING && terms.x.stored & STORED_GAPS)
      scan_column(from, to, count, terms.op, empty, true);
    else
      scan_column(from, to, count, terms.op, empty, false);
  }
#endif
}
