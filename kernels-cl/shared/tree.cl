// Reduces a run of terms in the order of tree_order.cl, for one strip of features.
// docs/design/tree.md follows an example through it.
//
// A short run is joined straight from its terms. For a long one, earlier launches have stored the
// tree's nodes, a level at a time, with `build_node`. `join_run` then reads fewer than FAN nodes of
// each level. A stored node has the bits that its terms would give, so storing one changes no
// result.

#include "shared/leaves_cpu.cl"
#include "shared/leaves_gpu.cl"
#include "shared/tree_order.cl"

// The terms of all the runs, and the nodes that are stored over them. `node_row` takes the last
// two.
typedef struct {
  const Terms *terms;
  PartialRows nodes;
  long places;
  bool slides;
} Tree;

// The terms of one result: a span, a group, or those that go to one row of a scatter.
typedef struct {
  // The number by which `load_term` knows its first term.
  long position;
  // The number by which `node_row` knows that term.
  long place;
  long count;
  // How many levels of its nodes are stored. One level more is worked out as it is needed, or on a
  // CPU two.
  int levels;
} Run;

#define ALL_LEVELS 63

INLINE void store_partials(PartialRows rows, long row, Strip strip, const Partial *partials) {
  EACH_OF_STRIP (v, strip) store_partial(rows, row, strip.piece + v, partials + v);
}

// Where to work out the next part of a total. A CPU makes the first part of a long strip in place.
// For a single vector, a choice between pointers would keep it out of registers.
INLINE Partial *room_for_part(Partial *total, Partial *spare, bool first) {
  return STRIP > 1 && first ? total : spare;
}

// Joins to a total the part that was worked out in `room_for_part`.
INLINE void join_part(Partial *total, const Partial *part, bool first, Strip strip) {
  if (STRIP == 1 && first) set_partial(total, part);
  if (first) return;
  Partial left, right;
  share_scalars(&left, total);
  share_scalars(&right, part);
  EACH_OF_STRIP (v, strip) {
    Partial next;
    set_partial(&next, part + v);
    share_scalars(total + v, &left);
    share_scalars(&next, &right);
    join(total + v, &next);
  }
}

// Joins `count` stored nodes of `level`, the first of which starts at `place`.
OUTLINED void join_nodes(const Tree *tree, int level, long place, int count, Strip strip,
                         Partial *total) {
  long row = node_row(tree->places, tree->slides, level, place);
  long step = tree->slides ? node_size(level) : 1;
  EACH_OF_STRIP (v, strip) load_partial(tree->nodes, row, strip.piece + v, total + v);
  int i = 1;
  ROLLED for (; GPU && sizeof(Partial) <= 16 && i + 4 <= count; i += 4) {
    // Intel's compiler would put an array of these in memory.
    Partial a, b, c, d;
    load_partial(tree->nodes, row + i * step, strip.piece, &a);
    load_partial(tree->nodes, row + (i + 1) * step, strip.piece, &b);
    load_partial(tree->nodes, row + (i + 2) * step, strip.piece, &c);
    load_partial(tree->nodes, row + (i + 3) * step, strip.piece, &d);
    join(total, &a);
    join(total, &b);
    join(total, &c);
    join(total, &d);
  }
  ROLLED for (; i < count; i++)
    EACH_OF_STRIP (v, strip) {
      Partial node;
      load_partial(tree->nodes, row + i * step, strip.piece + v, &node);
      join(total + v, &node);
    }
}

// Joins `count` nodes of `level`, or terms, from `done` terms into the run on.
INLINE void join_level(const Tree *tree, const Run *run, long done, int level, int count,
                       Strip strip, Partial *total) {
  if (level == 0)
    join_terms(tree->terms, run->position + done, count, strip, total);
  else
    join_nodes(tree, level, run->place + done, count, strip, total);
}

// cpu: joins one set of siblings, which starts `done` terms into the run.
INLINE void join_siblings(const Tree *tree, const Run *run, long done, Siblings siblings,
                          Strip strip, Partial *total) {
  // Stored siblings are joined in one step. Others are each worked out from the level below. One
  // loop serves both, so that the code for the leaves is inlined only once.
  bool are_stored = siblings.level <= run->levels;
  int steps = are_stored ? 1 : siblings.count;
  int level = are_stored ? siblings.level : siblings.level - 1;
  int count = are_stored ? siblings.count : FAN;
  ROLLED for (int i = 0; i < steps; i++) {
    Partial spare[STRIP];
    Partial *part = room_for_part(total, spare, i == 0);
    join_level(tree, run, done + i * node_size(siblings.level), level, count, strip, part);
    join_part(total, part, i == 0, strip);
  }
}

// The run must have at least one term.
INLINE void join_run(const Tree *tree, const Run *run, Strip strip, Partial *total) {
  ROLLED for (long done = 0; done < run->count;) {
    Siblings siblings = next_siblings(run->count - done);
    // The run's first siblings may be too high to join in one step. Each is then taken as a set of
    // the level below. A GPU does that for any level that is not stored, and so keeps only two
    // partials in its registers.
    if (siblings.level > run->levels + !GPU) {
      siblings.level--;
      siblings.count = FAN;
    }
    Partial spare[STRIP];
    Partial *part = room_for_part(total, spare, done == 0);
    if (GPU)
      join_level(tree, run, done, siblings.level, siblings.count, strip, part);
    else
      join_siblings(tree, run, done, siblings, strip, part);
    join_part(total, part, done == 0, strip);
    done += terms_in(siblings);
  }
}

// gpu: joins to `total` the first `count` terms of a run, which must all lie in stored nodes. A
// kernel that takes the other terms in a loop of its own needs fewer registers than with
// `join_run`.
INLINE void join_stored_part(const Tree *tree, const Run *run, long count, Strip strip,
                             Partial *total) {
  ROLLED for (long done = 0; done < count;) {
    Siblings siblings = next_siblings(count - done);
    if (siblings.level > run->levels) {
      siblings.level--;
      siblings.count = FAN;
    }
    Partial part;
    join_nodes(tree, siblings.level, run->place + done, siblings.count, strip, &part);
    join(total, &part);
    done += terms_in(siblings);
  }
}

// Stores the tile's columns of the node of `level` that starts the run.
INLINE void build_node(const Grid *grid, Tile tile, const Tree *tree, int level, const Run *run) {
  EACH_STRIP (piece, tile) {
    Strip strip = find_strip(grid, tile, piece);
    Partial node[STRIP];
    join_level(tree, run, 0, level - 1, FAN, strip, node);
    store_partials(tree->nodes, node_row(tree->places, tree->slides, level, run->place), strip,
                   node);
  }
}
