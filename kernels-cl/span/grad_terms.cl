// What a span's gradient is worth to its terms, in a form that can be summed over spans.
//
// With -D ROUTED (max and min) it goes to the winner alone. With SCALED (logsumexp and scores),
// CENTRED (var and std) and FACTORED (prod) it is a function, which each row takes at its own
// height. A file that defines WITH_KNOWN sets those fields that the host has vouched for.

#include "shared/clusters.cl"
#include "shared/fault.cl"
#include "span/bounds.cl"
#include "span/rows.cl"

struct Terms {
  Matrix grad, notes;
  Entries entries;
  List owners;
  Bounds bounds;
  long span_count, op, notes_plane, ddof, lead;
};

INLINE Numbers load_note(const Terms *terms, int plane, long number, long column) {
  return load_numbers_at(cell(terms->notes, number, column) + plane * terms->notes_plane,
                         terms->notes.column, 0, LANES);
}

// With no entries, each row is the one term of that number.
INLINE long term_at(const Terms *terms, long i) {
  return terms->entries.layout.count ? position_at(&terms->entries, i) : i;
}

#define CLEAR_FIELD(field, number) term->field = 0;
INLINE void load_term(const Terms *terms, long i, long column, Partial *term) {
  long own = term_at(terms, i), number = owner_of(terms->owners, own, terms->span_count);
#if BUILTINS && LANES > 1
  if (terms->lead) {
    long later = term_at(terms, LESSER(i + terms->lead, terms->entries.layout.count - 1));
    PREFETCH(cell(terms->grad, listed_at(terms->owners, later), column));
  }
#endif
  if (RARELY(number < 0)) {
    term->value = (Numbers)0;
    EACH_EXTRA(CLEAR_FIELD, CLEAR_FIELD)
#ifdef ROUTED
    term->position = (Longs)(-1);
#elif defined(SCALED)
    term->top = -INFINITE;
#endif
    return;
  }
  term->value = load_numbers(terms->grad, number, column);
#ifdef ROUTED
  // A block takes only the spans whose winner lies in it. That row wins the block too.
  long block = terms->owners.size ? 2 * own : (long)key_at(&terms->entries, i);
  int level = lowest_bit(block + 1);
  Longs winner = load_longs(cell(terms->notes, number, column), 8, 0, LANES);
  Longs inside = winner >> level == (Longs)(block >> (level + 1));
  term->value = CONVERT(FLAG, inside) ? term->value : NO_TERMS;
  term->position = inside ? winner : (Longs)(-1);
#elif defined(SCALED)
  Numbers sum = load_note(terms, 0, number, column);
  Numbers top = load_note(terms, 1, number, column);
  Flags is_idle = (term->value == (Numbers)0) | IS_ALL_MASKED(top, sum);
  term->value = is_idle ? (Numbers)0 : term->value / sum;
  term->top = is_idle ? -INFINITE : -top;
#elif defined(CENTRED)
  Span span = span_at(&terms->bounds, number);
  long count = span.end - span.start;
  NUMBER freedom = freedom_of(count, terms->ddof);
  Numbers slope = term->value == (Numbers)0 ? (Numbers)0 : term->value / freedom;
  Numbers std = deviation_of(load_note(terms, 0, number, column), count, freedom);
  Flags is_flat = (std == (Numbers)0) | (slope == (Numbers)0);
  term->slope = terms->op == OP_STD ? (is_flat ? (Numbers)0 : slope / std) : slope + slope;
  term->origin = load_note(terms, 1, number, column);
  term->value = passed_on(-term->slope, load_note(terms, 2, number, column));
#elif defined(FACTORED)
  Numbers share = passed_on(term->value, load_note(terms, 1, number, column));
  Numbers zeros = load_note(terms, 2, number, column);
  term->value = zeros == (Numbers)0 ? share : (Numbers)0;
  term->at_zero = zeros == (Numbers)1 ? share : (Numbers)0;
#else
  if (terms->op != OP_MEAN) {
    if (terms->notes.stored) term->value = passed_on(term->value, load_repeated(terms->notes, own));
  } else if (!terms->notes.stored) {
    Span span = span_at(&terms->bounds, number);
    term->value = mean_of(term->value, span.end - span.start);
  } else {
#if FLOATING
    NUMBER weight = *(global NUMBER *)cell(terms->notes, number, 0);
    if (is_weightless(weight)) term->value = (Numbers)0;
    term->value = term->value == (Numbers)0 ? (Numbers)0 : term->value / weight;
#endif
  }
#endif
}

// What a row gets of a sum of such terms.
INLINE Numbers taken_at(const Partial *sum, Matrix heights, long row, long column) {
#if EXTRAS
  Numbers height = load_data(heights, row, column, 0, LANES);
#endif
#if defined(SCALED)
  return passed_on(sum->value, exp_of(height + sum->top));
#elif defined(CENTRED)
  return along_line(sum, height);
#elif defined(FACTORED)
  Numbers share = sum->value == (Numbers)0 ? (Numbers)0 : sum->value / height;
  return height == (Numbers)0 ? sum->at_zero : share;
#else
  return sum->value;
#endif
}

INLINE Terms find_terms(const Grid *grid, const GradTerms *all, long outer) {
  long lead = rows_ahead(grid, all->tier);
  Terms terms = {find_data(grid, &all->grad, outer),
                 find_data(grid, &all->notes, outer),
                 find_entries(all->entries, outer),
                 all->owners,
                 find_bounds(grid, &all->spans, outer),
                 all->span_count,
                 all->op,
                 all->notes_plane,
                 all->ddof,
                 lead ? GREATER(lead, 8) : 0};
#ifdef WITH_KNOWN
  WITH_KNOWN(terms);
#endif
  return terms;
}

HEAVY_KERNEL build_level(const BuildGradLevel *p, long group) {
  if (is_stopped(p->terms.gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Tree tree = {&terms, find_partials(grid, p->terms.nodes, tile.outer), terms.entries.layout.count};
  build_cluster_nodes(grid, tile, &tree, &terms.entries, (int)p->level);
}
