// gpu: reduces spans with no stored nodes, and with the same bits. It is for a call that could not
// wait to learn how much its spans overlap, and whose room for nodes has turned out too small.
//
// A work-item takes one piece of some spans, and goes through all their terms.

#include "shared/open_tree.cl"

HEAVY_KERNEL reduce_without_nodes(const ReduceWithoutNodes *p, long group) {
#if GPU
  const ReduceSpans *job = &p->job;
  if (is_stopped(job->gate) || !has_overflowed(&job->trees)) return;
  const Grid *grid = &job->grid;
  Tile tile = find_tile(grid, work_item(group));
  if (tile.row == tile.row_end) return;
  Terms terms = find_terms(grid, &job->terms, tile.outer);
  Bounds bounds = find_bounds(grid, &job->trees.spans, tile.outer);
  PartialRows open = find_partials(grid, job->trees.nodes, tile.outer);
  Storing storing = find_storing(job, &terms, tile.outer);
  Strip strip = find_strip(grid, tile, tile.piece);
  long first = tile.row * OPEN_LEVELS;
  ROLLED for (long i = tile.row; i < job->trees.slot_count; i += grid->rows) {
    Span span = span_at(&bounds, i);
    long count = count_of(&storing, i, span);
    Partial total;
    ROLLED for (long done = 0; done < count; done += FAN) {
      join_terms(&terms, span.start + done, (int)LESSER(count - done, FAN), strip, &total);
      if (done + FAN <= count) add_block(open, first, tile.piece, done / FAN + 1, &total);
    }
    if (count >= FAN) close_tree(open, first, tile.piece, count, &total);
    store_results(job, &terms, &storing, i, strip, count, &total);
  }
#endif
}
