// Reduction trees over clusters of entries. Each cluster has its own tree, aligned to its first
// entry, so that its sum does not depend on the other clusters.

#include "shared/entries.cl"
#include "shared/tree.cl"

// Builds the nodes in the tile's rows of one level, where there are any.
INLINE void build_cluster_nodes(const Grid *grid, Tile tile, const Tree *tree,
                                const Entries *entries, int level) {
  long size = node_size(level);
  EACH_ROW (row, tile) {
    // A node that starts in [row * size, (row + 1) * size) must hold the last of those entries.
    long inside = (row + 1) * size - 1;
    ulong key = key_at(entries, inside);
    if (key >= entries->layout.no_key) continue;
    long begin = inside - ((inside - find_edge(entries, inside, -1)) & (size - 1));
    Run node = {begin, begin};
    if (has_key(entries, begin + size - 1, key)) build_node(grid, tile, tree, level, &node);
  }
}
