// Joins terms in the order of tree_order.cl, a strip at a time.
//
// -D SUM, or EXTREME (max, and min through `oriented`), or
// -D WINNER  an extreme and its position, or
// -D ROUTED  a sum, and the one position that its terms are bound for (-1 if none)

#if defined(WINNER) || defined(ROUTED)
#define POSITIONS
#endif

typedef struct {
  Numbers value[STRIP];
#ifdef POSITIONS
  Longs position[STRIP];
#endif
} Partial;

// The family's file says what the terms are.
typedef struct Terms Terms;
INLINE Partial load_term(const Terms *terms, long position, const Strip *strip);

INLINE void join(Partial *left, Partial right) {
  EACH_VECTOR(v) {
#if defined(EXTREME)
    left->value[v] = maximum(left->value[v], right.value[v]);
#elif defined(WINNER)
    Flags wins = beats(right.value[v], left->value[v]);
    left->value[v] = wins ? right.value[v] : left->value[v];
    left->position[v] = CONVERT(long, wins) ? right.position[v] : left->position[v];
#else
    left->value[v] = plus(left->value[v], right.value[v]);
#endif
#ifdef ROUTED
    left->position[v] = GREATER(left->position[v], right.position[v]);
#endif
  }
}

// Rows of partials in scratch memory. Values and positions lie apart, so neither is padded.
typedef struct {
  global Numbers *values;
  global Longs *positions;
  long strips;
} Table;

#define TABLE(name) global Numbers *name##_values, global Longs *name##_positions, long name##_rows

// The part of a table that belongs to one matrix of the stack.
INLINE Table find_table(TABLE(table), long outer, long strips) {
  long skipped = outer * table_rows * strips * STRIP;
  Table table = {table_values + skipped, table_positions + skipped, strips};
  return table;
}
#define FIND_TABLE(name, outer) \
  find_table(name##_values, name##_positions, name##_rows, outer, grid.pieces)

INLINE Partial load_partial(Table table, long row, const Strip *strip) {
  Partial partial;
  EACH_VECTOR(v) {
    long slot = (row * table.strips + strip->number) * STRIP + v;
    partial.value[v] = table.values[slot];
#ifdef POSITIONS
    partial.position[v] = table.positions[slot];
#endif
  }
  return partial;
}

INLINE void store_partial(Table table, long row, const Strip *strip, Partial partial) {
  EACH_VECTOR(v) {
    long slot = (row * table.strips + strip->number) * STRIP + v;
    table.values[slot] = partial.value[v];
#ifdef POSITIONS
    table.positions[slot] = partial.position[v];
#endif
  }
}

typedef struct {
  const Terms *terms;
  long term_count;
  Table nodes;
} Tree;

INLINE Partial join_run(const Tree *tree, Run run, long position, const Strip *strip) {
  if (run.level > 0) {
    long row = node_row(tree->term_count, run.level, position);
    Partial partial = load_partial(tree->nodes, row, strip);
    for (int i = 1; i < run.count; i++) join(&partial, load_partial(tree->nodes, row + i, strip));
    return partial;
  }
  Partial partial = load_term(tree->terms, position, strip);
  int i = 1;
#if GPU && !defined(POSITIONS)
  // Loads go out four at a time; the order of the joins is the same.
  ROLLED for (; i + 4 <= run.count; i += 4) {
    Partial terms[4];
    UNROLLED for (int j = 0; j < 4; j++) terms[j] = load_term(tree->terms, position + i + j, strip);
    UNROLLED for (int j = 0; j < 4; j++) join(&partial, terms[j]);
  }
#endif
  ROLLED for (; i < run.count; i++) join(&partial, load_term(tree->terms, position + i, strip));
  return partial;
}

// Joins terms [origin + begin, origin + end) in a tree whose nodes are aligned to `origin`.
INLINE Partial join_range(const Tree *tree, long origin, long begin, long end, const Strip *strip) {
  Partial total;
  ROLLED for (long next = begin; next < end;) {
    Run run = first_run(next, end);
    Partial partial = join_run(tree, run, origin + next, strip);
    if (next == begin)
      total = partial;
    else
      join(&total, partial);
    next += terms_in(run);
  }
  return total;
}

// Stores the tile's strips of the node whose first term is at `position`.
INLINE void build_node(const Grid *grid, Tile tile, const Tree *tree, int level, long position) {
  Run children = {level - 1, FAN};
  long row = node_row(tree->term_count, level, position);
  EACH_PIECE(number, tile) {
    Strip strip = find_strip(grid, number);
    store_partial(tree->nodes, row, &strip, join_run(tree, children, position, &strip));
  }
}
