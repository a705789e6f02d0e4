// Reduces each cluster of source rows into the row that its key names. A work-item takes strips of
// one node or one cluster; large clusters are joined from nodes, so none has long to wait.

#if defined(F32) && defined(SUM) && LANES > 1
#define UNROLLS_LEAVES
#endif

#include "rows/bank.cl"
#include "shared/clusters.cl"
#include "shared/fault.cl"

struct Terms {
  Matrix src;
  Entries entries;
  long op, ahead;
};

// The entry whose rows to prefetch while at entry i.
INLINE long entry_ahead(const Terms *terms, long i) {
  return LESSER(i + terms->ahead, terms->entries.layout.count - 1);
}

INLINE void load_term(const Terms *terms, long i, long column, Partial *term) {
  PREFETCH(cell(terms->src, position_at(&terms->entries, entry_ahead(terms, i)), column));
  Matrix no_factors = {0};
  Numbers x = load_numbers(terms->src, position_at(&terms->entries, i), column);
  start_partial(term, x, no_factors, i, terms->op);
}

// These terms have no use for the hooks of leaves.cl.
INLINE int join_aligned(const Terms *terms, long position, int count, long column, Partial *total) {
  return 1;
}
INLINE void prefetch_rows(const Terms *terms, long position, int count, Strip strip) {}

INLINE Terms find_terms(const Grid *grid, const ScatterTerms *all, long outer) {
  Terms terms = {find_data(grid, &all->src, outer), find_entries(all->entries, 0), all->op,
                 rows_ahead(grid, all->tier)};
  return terms;
}

KERNEL build_level(const BuildScatterLevel *p, long group) {
  Tile tile = find_tile(&p->grid, work_item(group));
  Terms terms = find_terms(&p->grid, &p->terms, tile.outer);
  Tree tree = {&terms, find_partials(&p->grid, p->terms.nodes, tile.outer),
               terms.entries.layout.count};
  build_cluster_nodes(&p->grid, tile, &tree, &terms.entries, (int)p->level);
}

// A cluster's way into its row of the destination.
typedef struct {
  Matrix dst;
  long row, later_row;  // the second is for prefetching
  long last, count;
  ulong alpha;
} Target;

// A short cluster is all siblings, so its last term can be joined here. The source and the
// destination are then read side by side, and most clusters have no other term.
INLINE void finish_vector(const Terms *terms, Target target, Strip strip, int v,
                          const Partial *total) {
  Partial joined;
  if (target.count == 1) {
    load_term(terms, target.last, column_of(strip, v), &joined);
  } else {
    set_partial(&joined, total + v);
    if (target.count < FAN) join_term(&joined, terms, target.last, column_of(strip, v));
  }
  PREFETCH(cell(target.dst, target.later_row, column_of(strip, v)));
  Action action = {.op = terms->op, .alpha = target.alpha};
  apply_vector(target.dst, target.row, strip, v, action,
               result_of(&joined, terms->op, target.count, 0));
}

#if !GPU && LANES == 1 && defined(SUM)
// Adds the short clusters of scalars that start from entry `first` to `end`. Gives where it has
// stopped.
INLINE long add_column(const ScatterReduce *p, const Terms *terms, long within_bank, long first,
                       long end) {
  Entries entries = terms->entries;
  if (!is_edge(&entries, first, -1)) return first;
  for (long last; first < end && first + 2 * FAN < entries.layout.count; first = last) {
    ulong key = key_at(&entries, first);
    if (key >= entries.layout.no_key || key_at(&entries, first + FAN) == key) break;
    Numbers sum = NO_TERMS;
    for (last = first; key_at(&entries, last) == key; last++) {
      PREFETCH(cell(terms->src, position_at(&entries, last + FAN), 0));
      sum = plus(sum, *(global NUMBER *)cell(terms->src, position_at(&entries, last), 0));
    }
    Matrix dst = bank_matrix(&p->dsts, within_bank, (long)(key >> p->row_bits));
    global NUMBER *at = (global NUMBER *)cell(dst, (long)(key & ((1ul << p->row_bits) - 1)), 0);
    *at = add_scaled(from_bits(p->alpha), sum, *at);
  }
  return first;
}
#endif

#if GPU && LANES > 1 && defined(SUM)
// One matrix of aligned vectors is added with little else to do. Gives whether that was all.
INLINE bool add_aligned(const ScatterReduce *p, long first) {
  const EntryLayout *layout = &p->terms.entries.layout;
  long offset = split_off(&first, p->grid.panel_width) * (long)sizeof(Packed);
  if (first >= layout->count) return true;
  global const ulong *words = p->terms.entries.words + layout->first + first;
  ulong word = words[0], positions = (1ul << layout->position_bits) - 1,
        key = word >> layout->position_bits;
  if (key >= layout->no_key || (first > 0 && (words[-1] ^ word) <= positions)) return true;
  Address src = p->terms.src.at.data + p->terms.src.at.layout.offset + offset;
  global Packed *dst = (global Packed *)(p->dsts.data[0] + p->dsts.layout.offset[0] +
                                         key * p->dsts.layout.row[0] + offset);
  Numbers old = decode(unpack(*dst)), sum = NO_TERMS;
  int left = (int)LESSER(layout->count - first, FAN + 1), taken = 0;
  ulong next = word;
  do {
    sum +=
        decode(unpack(*(global Packed *)(src + (next & positions) * p->terms.src.at.layout.row)));
  } while (++taken < left && ((next = words[taken]) ^ word) <= positions);
  if (taken <= FAN) *dst = pack(encode(add_scaled(from_bits(p->alpha), sum, old)));
  return taken <= FAN;
}
#endif

HEAVY_KERNEL scatter_reduce(const ScatterReduce *p, long group) {
  if (is_stopped(p->gate)) return;
#if GPU && LANES > 1 && defined(SUM)
  if (p->way == ALIGNED && add_aligned(p, work_item(group))) return;
#endif
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Tree tree = {&terms, find_partials(grid, p->terms.nodes, tile.outer), terms.entries.layout.count};
  long within_bank = matrix_offset(grid, &p->dsts.layout.within_row, tile.outer);
  ulong row_mask = (1ul << p->row_bits) - 1;
  bool is_plain_column = !(IS_FOREIGN(terms.src.stored) || IS_FOREIGN((uint)p->stored)) &&
                         grid->width == 1 && terms.op == OP_ADD;
  EACH_ROW (row, tile) {
#if !GPU && LANES == 1 && defined(SUM)
    if (is_plain_column) row = add_column(p, &terms, within_bank, row, tile.row_end);
    if (row >= tile.row_end) break;
#endif
    bool by_key = GPU && p->way == BY_KEY;
    long first = by_key ? count_below(&terms.entries, row) : row;
    if (by_key ? !has_key(&terms.entries, first, row) : !is_edge(&terms.entries, first, -1))
      continue;
    long last = find_edge(&terms.entries, first, 1), count = last - first + 1;
    ulong key = key_at(&terms.entries, first);
    ulong later = BUILTINS ? key_at(&terms.entries, entry_ahead(&terms, last)) : 0;
    Target target = {bank_matrix(&p->dsts, within_bank, (long)(key >> p->row_bits)),
                     (long)(key & row_mask),
                     (long)(later & row_mask),
                     last,
                     count,
                     p->alpha};
    target.dst.stored = (uint)p->stored;
    Run run = {first, first, count - (count < FAN), (int)p->terms.levels};
    EACH_STRIP (piece, tile) {
      Strip strip = find_strip(grid, tile, piece);
      Partial total[STRIP];
      if (count > 1) join_run(&tree, &run, strip, total);
      int done = 0;
#if !GPU && defined(UNROLLS_LEAVES)
      // The same steps, with all that the usual case knows made constant.
      if (terms.op == OP_ADD && target.dst.column == SIZE && target.dst.stored == OWN_TYPE &&
          terms.src.stored == OWN_TYPE) {
        Terms adding = {terms.src, terms.entries, OP_ADD, terms.ahead};
        Target dense = target;
        dense.dst.column = adding.src.column = SIZE;
        dense.dst.stored = adding.src.stored = OWN_TYPE;
        for (; done < whole_vectors(strip); done++)
          finish_vector(&adding, dense, unbounded(strip), done, total);
      }
#endif
      EACH_OF_STRIP_FROM (v, done, strip) finish_vector(&terms, target, strip, v, total);
    }
  }
}
