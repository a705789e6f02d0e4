// The gradient where each term has one owner, a group or a span, at most. Entries cluster the terms
// by their row of x, and a work-item takes strips of one such row.

#include "span/grad_terms.cl"

#if !GPU && defined(SUM)
#define ROWS_AHEAD 16

// Where each row is one term there is nothing to join, and a CPU need only gather.
INLINE void pass_singly(const Grid *grid, Tile tile, Terms terms, Matrix out) {
  terms.entries.layout.count = terms.lead = 0;
  Strip all = {0, grid->width - LANES, 0};
  EACH_ROW (row, tile) {
    long later = listed_at(terms.owners, LESSER(row + ROWS_AHEAD, tile.row_end - 1));
    PREFETCH(cell(terms.grad, later, tile.piece * LANES));
    ROLLED for (all.piece = tile.piece; all.piece < tile.piece_end; all.piece++) {
      Partial term;
      load_term(&terms, row, column_of(all, 0), &term);
      store_vector(out, row, all, 0, added_to_zero(term.value));
    }
  }
}
#endif

HEAVY_KERNEL pass_to_rows(const PassToRows *p, long group) {
  if (is_stopped(p->terms.gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Tree tree = {&terms, find_partials(grid, p->terms.nodes, tile.outer), terms.entries.layout.count};
  Matrix out = find_data(grid, &p->out, tile.outer);
  Matrix heights = find_data(grid, &p->heights, tile.outer);
  global const long *offsets = REGION(long, p->offsets);
#if !GPU && defined(SUM)
  if (!terms.entries.layout.count) {
#ifdef F32
    // The same, with all that the usual case knows made constant.
    if (terms.op == OP_SUM && !terms.notes.stored && terms.grad.stored == OWN_TYPE &&
        out.stored == OWN_TYPE) {
      terms.op = OP_SUM, terms.notes.stored = 0, terms.grad.stored = out.stored = OWN_TYPE;
      pass_singly(grid, tile, terms, out);
      return;
    }
#endif
    pass_singly(grid, tile, terms, out);
    return;
  }
#endif
  EACH_ROW (row, tile) {
    Run run = {row, row, 1, (int)p->levels};
    if (terms.entries.layout.count) {
      run.position = run.place = offsets[LESSER(row, (long)terms.entries.layout.no_key)];
      run.count = offsets[LESSER(row + 1, (long)terms.entries.layout.no_key)] - run.position;
    }
    EACH_STRIP (piece, tile) {
      Strip strip = find_strip(grid, tile, piece);
      Partial total[STRIP];
      if (run.count) join_run(&tree, &run, strip, total);
      EACH_OF_STRIP (v, strip) {
        Numbers part =
            run.count ? taken_at(total + v, heights, row, column_of(strip, v)) : NO_TERMS;
        store_vector(out, row, strip, v, added_to_zero(part));
      }
    }
  }
}
