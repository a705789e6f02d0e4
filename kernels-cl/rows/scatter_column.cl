// gpu: the sums of scatter_reduce.cl for scalars of f32 that have few places to go. Nodes start at
// level 2, since a group stages the terms below that.

#include "shared/entries.cl"
#include "shared/fault.cl"
#include "shared/staged.cl"

struct Terms {
  List src;
  Entries entries;
};

INLINE void load_term(const Terms *terms, long i, long column, Partial *term) {
  term->value = *(global NUMBER *)list_item(terms->src, position_at(&terms->entries, i));
}

// These terms have no use for the hooks of leaves.cl.
INLINE int join_aligned(const Terms *terms, long position, int count, long column, Partial *total) {
  return 1;
}
INLINE void prefetch_rows(const Terms *terms, long position, int count, Strip strip) {}

// A group takes a tile of the rows of level 2, as clusters.cl places them.
KERNEL build_column(const BuildColumn *p, long group) {
  local Stage stage;
  Tile tile = find_tile(&p->grid, group);
  Terms terms = {p->src, find_entries(p->entries, 0)};
  long size = node_size(2), inside = (tile.row + LOCAL_ID + 1) * size - 1, begin = 0;
  bool is_node = tile.row + LOCAL_ID < tile.row_end &&
                 key_at(&terms.entries, inside) < terms.entries.layout.no_key;
  if (is_node) {
    begin = inside - ((inside - find_edge(&terms.entries, inside, -1)) & (size - 1));
    is_node = has_key(&terms.entries, begin + size - 1, key_at(&terms.entries, inside));
  }
  NUMBER sum = join_staged(&terms, begin, is_node ? (int)size : 0, NO_TERMS, &stage);
  if (is_node)
    ((global NUMBER *)p->nodes.values)[node_row(terms.entries.layout.count, false, 2, begin)] = sum;
}

// A group takes a tile of the keys.
KERNEL scatter_column(const ScatterColumn *p, long group) {
  local Stage stage;
  const BuildColumn *all = &p->column;
  Tile tile = find_tile(&all->grid, group);
  Terms terms = {all->src, find_entries(all->entries, 0)};
  long key = tile.row + LOCAL_ID, first = 0, count = 0;
  if (key < tile.row_end && !is_stopped(p->gate))
    first = count_below(&terms.entries, key), count = count_below(&terms.entries, key + 1) - first;
  Tree tree = {&terms, find_partials(&all->grid, all->nodes, 0), terms.entries.layout.count};
  Run run = {first, first, count & -node_size(2), (int)p->levels};
  Strip strip = {0, 0, 1};
  Partial total = {NO_TERMS};
  if (run.count) join_run(&tree, &run, strip, &total);
  NUMBER sum =
      join_staged(&terms, first + run.count, (int)(count - run.count), total.value, &stage);
  Matrix dst = {list_item(p->dst, 0), p->dst.step, 0, p->action.to};
  if (count) apply_vector(dst, key, strip, 0, p->action, finish(sum, p->action.op, count));
}
