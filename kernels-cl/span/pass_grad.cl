// The gradient where each term is in one span or group at most, which is its owner. Several terms
// may still be the same row of x, so they were sorted by row. A work-item takes some rows, and sums
// for each the gradients of its terms' owners.
//
// -D a backward mode of reductions/table.cl

#include "span/grad_terms.cl"

#define ROWS_AHEAD 16

// Where each row is one term there is nothing to join, and a CPU need only gather.
INLINE void gather_gradients(const Grid *grid, Tile tile, Terms terms, Matrix x_rows, Matrix out) {
  terms.entries.layout.count = terms.ahead = 0;
  Strip all = {0, grid->width - LANES, 0};
  EACH_ROW (row, tile) {
    long later = listed_at(terms.owners, LESSER(row + ROWS_AHEAD, tile.row_end - 1));
    PREFETCH(cell(terms.grad, later, tile.piece * LANES));
    ROLLED for (all.piece = tile.piece; all.piece < tile.piece_end; all.piece++) {
      Partial term;
      load_term(&terms, row, column_of(all, 0), &term);
      Numbers gradient = gradient_at(&term, x_rows, row, column_of(all, 0));
      store_vector(out, row, all, 0, added_to_zero(gradient));
    }
  }
}

HEAVY_KERNEL pass_to_rows(const PassToRows *p, long group) {
  if (is_stopped(p->terms.gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Tree tree = {&terms, find_partials(grid, p->terms.nodes, tile.outer), terms.entries.layout.count};
  Matrix out = find_data(grid, &p->out, tile.outer);
  Matrix x_rows = find_data(grid, &p->x_rows, tile.outer);
  global const long *offsets = REGION(long, p->offsets);
  if (!GPU && HAS(ADDS_TERMS) && !terms.entries.layout.count) {
    gather_gradients(grid, tile, terms, x_rows, out);
    return;
  }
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
            run.count ? gradient_at(total + v, x_rows, row, column_of(strip, v)) : NO_TERMS;
        store_vector(out, row, strip, v, added_to_zero(part));
      }
    }
  }
}
