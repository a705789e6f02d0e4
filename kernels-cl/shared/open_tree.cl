// The reduction tree of a run whose terms come one after another. In place of nodes it keeps one
// row for each level: the join of the siblings that the level has so far.

#include "shared/partial.cl"
#include "shared/tree_order.cl"

// Joins a full block to the open siblings, which start at row `first`. It is block number `blocks`,
// counted from 1. When a level has FAN siblings, they become one node of the next.
INLINE void add_block(PartialRows open, long first, long piece, long blocks, Partial *node) {
  ROLLED for (long row = first;; row++, blocks /= FAN) {
    if (blocks % FAN != 1) {
      Partial earlier;
      load_partial(open, row, piece, &earlier);
      join(&earlier, node);
      set_partial(node, &earlier);
    }
    store_partial(open, row, piece, node);
    if (blocks % FAN != 0) return;
  }
}

// `total` has the terms after the last full block, if there are any, and gets all the terms.
INLINE void close_tree(PartialRows open, long first, long piece, long count, Partial *total) {
  long blocks = count / FAN;
  int top = highest_bit(blocks) / FAN_BITS;
  Partial all, next;
  load_partial(open, first + top, piece, &all);
  ROLLED for (int level = top - 1; level >= -1; level--) {
    if ((count >> ((level + 1) * FAN_BITS)) % FAN == 0) continue;
    if (level >= 0)
      load_partial(open, first + level, piece, &next);
    else
      set_partial(&next, total);
    join(&all, &next);
  }
  set_partial(total, &all);
}
