// gpu: the sums of scatter_reduce.cl for scalars of f32 that have few places to go. Nodes start at
// level 2, since a group stages the terms below that.

#define STAGED_VECTORS 0

#include "shared/entries.cl"
#include "shared/fault.cl"
#include "shared/staged.cl"

struct Terms {
  List src;
  Entries entries;
};

// Entries are loaded in aligned pairs, and eight terms are on their way before any is added.
INLINE void join_terms(const Terms *terms, long first, int count, Strip strip, Partial *total) {
  global const ulong *entries = terms->entries.words + first;
  ulong position_mask = (1ul << terms->entries.layout.position_bits) - 1;
  start_identity(total);
  ROLLED for (int done = IS_ALIGNED(entries, ulong2) ? 0 : -1; done < count; done += 8) {
    ulong2 pairs[4];
    UNROLLED for (int i = 0; i < 4; i++) {
      int at = done + 2 * i;
      pairs[i] = (ulong2)0;
      if (at + 1 < count) pairs[i] = *(global const ulong2 *)(entries + at);
      if (at + 1 == count) pairs[i].x = entries[at];
    }
    Numbers held[8];
    UNROLLED for (int i = 0; i < 8; i++) {
      ulong entry = i % 2 ? pairs[i / 2].y : pairs[i / 2].x;
      held[i] = NO_TERMS;
      if (done + i >= 0 && done + i < count)
        held[i] = *(global NUMBER *)list_item(terms->src, entry & position_mask);
    }
    UNROLLED for (int i = 0; i < 8; i++)
      total->value += held[i];
  }
}

INLINE Numbers join_block(const Terms *terms, int listed, local Stage *stage) {
  Partial total = {NO_TERMS};
  Strip strip = {0, 0, 1};
  if (LOCAL_ID < listed)
    join_terms(terms, stage->blocks[LOCAL_ID] >> 6, (int)stage->blocks[LOCAL_ID] & 63, strip,
               &total);
  return total.value;
}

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
  Partial node = {NO_TERMS};
  join_staged(&terms, begin, is_node ? (int)size : 0, &node, &stage);
  if (is_node)
    ((global NUMBER *)p->nodes.values)[node_row(terms.entries.layout.count, false, 2, begin)] =
        node.value;
}

// A group takes a tile of the keys.
KERNEL scatter_column(const ScatterColumn *p, long group) {
  local Stage stage;
  const BuildColumn *all = &p->column;
  Tile tile = find_tile(&all->grid, group);
  Terms terms = {all->src, find_entries(all->entries, 0)};
  long key = tile.row + LOCAL_ID, first = 0, count = 0;
  if (key < tile.row_end && !is_stopped(p->gate)) {
    first = count_below(&terms.entries, key);
    count = count_below(&terms.entries, key + 1) - first;
  }
  Tree tree = {&terms, find_partials(&all->grid, all->nodes, 0), terms.entries.layout.count};
  Run run = {first, first, count & -node_size(2), (int)p->levels};
  Strip strip = {0, 0, 1};
  Partial total = {NO_TERMS};
  join_stored_part(&tree, &run, run.count, strip, &total);
  join_staged(&terms, first + run.count, (int)(count - run.count), &total, &stage);
  Matrix dst = {list_item(p->dst, 0), p->dst.step, 0, p->action.to};
  if (count) apply_vector(dst, key, strip, 0, p->action, finish(total.value, p->action.op, count));
}
