// The terms that the backward pass sums. Each is the gradient of one span, as the function of x
// that reductions/interface.cl describes.
//
// The terms come in one of two ways. For reduce_grad.cl, `entries` lists spans, sorted by block.
// For pass_grad.cl, `entries` lists the forward pass's terms, sorted by their row of x, and
// `owners` has the span of each.

#include "shared/clusters.cl"
#include "shared/fault.cl"
#include "span/bounds.cl"
#include "span/rows.cl"

struct Terms {
  Matrix grad, saved;
  Entries entries;
  List owners;
  Bounds bounds;
  long span_count, op, saved_plane, ddof;
  // How many terms ahead a CPU prefetches, or 0.
  long ahead;
};

// With no entries, each row is the one term of that number.
INLINE long term_at(const Terms *terms, long i) {
  return terms->entries.layout.count ? position_at(&terms->entries, i) : i;
}

INLINE void load_term(const Terms *terms, long i, long column, Partial *term) {
  long own = term_at(terms, i);
  long span = owner_of(terms->owners, own, terms->span_count);
  if (BUILTINS && LANES > 1 && terms->ahead) {
    long later = term_at(terms, LESSER(i + terms->ahead, terms->entries.layout.count - 1));
    PREFETCH(cell(terms->grad, listed_at(terms->owners, later), column));
  }
  if (RARELY(span < 0)) {
    start_no_gradient(term);
    return;
  }
  // Only an op that keeps positions asks for the block. A term with an owner is a block of one row.
  long block = !POSITIONS ? 0 : terms->owners.size ? 2 * own : (long)key_at(&terms->entries, i);
  Saved saved = {terms->saved, terms->saved_plane, terms->bounds, span, column, own,
                 block,        terms->op,          terms->ddof};
  start_gradient(term, load_numbers(terms->grad, span, column), &saved);
}

// These terms have no use for the hooks of leaves.cl.
INLINE int join_aligned(const Terms *terms, long position, int count, long column, Partial *total) {
  return 1;
}
INLINE void prefetch_rows(const Terms *terms, long position, int count, Strip strip) {}

INLINE Terms find_terms(const Grid *grid, const GradTerms *all, long outer) {
  long ahead = rows_ahead(grid, all->tier);
  Terms terms = {find_data(grid, &all->grad, outer),
                 find_data(grid, &all->saved, outer),
                 find_entries(all->entries, outer),
                 all->owners,
                 find_bounds(grid, &all->spans, outer),
                 all->span_count,
                 all->op,
                 all->saved_plane,
                 all->ddof,
                 ahead ? GREATER(ahead, 8) : 0};
  return terms;
}

// Builds one level of nodes, for the blocks or rows that have many terms.
HEAVY_KERNEL build_level(const BuildGradLevel *p, long group) {
  if (is_stopped(p->terms.gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Tree tree = {&terms, find_partials(grid, p->terms.nodes, tile.outer), terms.entries.layout.count};
  build_cluster_nodes(grid, tile, &tree, &terms.entries, (int)p->level);
}
