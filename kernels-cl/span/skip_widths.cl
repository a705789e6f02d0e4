// Lets all_spans.cl start at a large `min_width`, without growing each span up to it. It builds
// sliding nodes for that: one of each level at every row of x. Given spans have their own, in
// nodes.cl.

#include "shared/grid.cl"
#include "span/running.cl"

// Brings a span to `width`, a multiple of FAN. The nodes of level 1 at its start are at `nodes`;
// only lanes [first, last) are read.
INLINE void skip_ahead(Running *running, const AllSpans *p, Address nodes, long width, int first,
                       int last) {
  long row = p->nodes.layout.row, done = 0;
  running->recent = NO_TERMS;
  UNROLLED for (int level = SPAN_LEVELS; level > 0; level--) {
    long size = 1l << (level * FAN_BITS);
    Numbers all = NO_TERMS;
    ROLLED for (; done + size <= width; done += size) {
      Numbers node = load_numbers_at(nodes + (level - 1) * p->level_stride + done * row,
                                     sizeof(NUMBER), first, last);
#ifdef SUM
      all = plus(all, node);
#else
      running->recent = done > 0 ? maximum(running->recent, node) : node;
#endif
    }
#ifdef SUM
    running->waiting[level - 1] = all;
#endif
  }
#ifdef SUM
  running->earlier = sum_waiting(running);
#endif
}

// Makes one level's node at every row, of the FAN nodes or terms that lie `apart` rows apart from
// there on.
KERNEL slide_nodes(const SlideNodes *p, long group) {
  Tile tile = find_tile(&p->grid, work_item(group));
  Matrix nodes = find_matrix(&p->grid, &p->nodes, tile.outer),
         below = find_matrix(&p->grid, &p->below, tile.outer);
  EACH_ROW (row, tile)
    EACH_PIECE (piece, tile) {
      long column = piece * LANES;
      int lanes = lanes_before(p->grid.width, column);
      Numbers node = NO_TERMS;
      ROLLED for (int i = 0; i < FAN; i++) {
        Address at = cell(below, row + i * p->apart, column);
        Numbers child = p->apart == 1 ? term_of(load_words(at, below.column, 0, lanes), p->op)
                                      : load_numbers_at(at, below.column, 0, lanes);
        node = i > 0 ? joined(node, child) : child;
      }
      store_numbers_at(cell(nodes, row, column), nodes.column, 0, lanes, node);
    }
}
