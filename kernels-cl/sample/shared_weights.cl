// Weighted draws with replacement from long spans that overlap. It gives the draws of
// span_weights.cl, and its time does not grow with the sum of the spans' lengths.
//
// All the spans share one tree over the weights. A node of level 0 covers LEAF_WEIGHTS of them, and
// each further level joins CHILDREN nodes. A span is then a few nodes, and some weights at each
// end.
//
// A span's weights become integers at a scale that depends on the span, as cumulative.cl says. So a
// node keeps its total for every scale that could be asked of it. There are only SCALES of those:
// at a greater one its largest weight would not fit, and at a lesser one every positive weight
// is 1.

#include "sample/cumulative.cl"
#include "sample/in_spans.cl"

INLINE long weights_in_node(int level) { return (long)LEAF_WEIGHTS << (level * CHILD_BITS); }

// The node of `level` that starts at `position`. Only whole nodes are stored, level after level.
INLINE global WeightNode *node_at(const WeightTree *tree, int level, long position) {
  long number = position >> highest_bit(weights_in_node(level));
  for (int below = 0; below < level; below++)
    number += tree->length >> highest_bit(weights_in_node(below));
  return tree->nodes + number;
}

// A weight is multiplied by 2 to this power.
INLINE int power_of(Scale scale) { return scale.up - scale.base; }

// The scale that leaves a weight with this logarithm `bits` bits after its leading one.
INLINE Scale scale_for(uint top_log, int bits) {
  Survey survey = {.top_log = top_log};
  return scale_of(survey, 1l << (62 - bits));
}

INLINE ulong total_of_node(global const WeightNode *node, Scale scale) {
  if (!node->largest) return 0;
  int bits = power_of(scale) + (int)log_of((WORD)node->largest) - LOG_OFFSET;
  return node->totals[LESSER(GREATER(bits, 0), SCALES - 1)];
}

// Any word from INFINITE up is a bad weight.
INLINE WORD largest_of(Matrix weights, long begin, long end) {
  LANES_OF(WORD) largest = {(Words)0};
  for (long column = begin; column < end; column += LANES) {
    Words words = load_weights(weights, 0, column, end);
    largest.vector = GREATER(largest.vector, words);
  }
  UNROLLED for (int i = 1; i < LANES; i++)
    largest.lane[0] = GREATER(largest.lane[0], largest.lane[i]);
  return largest.lane[0];
}

INLINE Matrix all_weights(const WeightTree *tree) {
  Span all = {0, tree->length};
  return weights_in(tree->spans.weights, all);
}

// A work-item builds some nodes of one level. A total that overflows is never asked for.
KERNEL build_weight_nodes(const BuildWeightNodes *p, long group) {
  const WeightTree *tree = &p->tree;
  Matrix weights = all_weights(tree);
  Share share = find_share(p->nodes, group);
  int level = (int)p->level;
  EACH_OF_SHARE (i, share) {
    long begin = i * weights_in_node(level);
    long end = begin + weights_in_node(level);
    global WeightNode *node = node_at(tree, level, begin);
    global const WeightNode *children = node_at(tree, GREATER(level - 1, 0), begin);
    node->largest = level == 0 ? largest_of(weights, begin, end) : 0;
    for (int child = 0; child < CHILDREN && level > 0; child++)
      node->largest = GREATER(node->largest, children[child].largest);
    for (int bits = 0; bits < SCALES && node->largest && node->largest < INFINITE; bits++) {
      Scale scale = scale_for(log_of((WORD)node->largest), bits);
      ulong total = level == 0 ? sum_bin(weights, 0, begin, end, end, scale) : 0;
      for (int child = 0; child < CHILDREN && level > 0; child++)
        total += total_of_node(children + child, scale);
      node->totals[bits] = total;
    }
  }
}

// A part of a span: a node, or with a `level` of -1 the weights up to the next node.
typedef struct {
  long begin, end;
  int level;
} Part;

// The largest part that starts at `begin` and does not pass `end`.
INLINE Part part_at(long begin, long end) {
  Part part = {begin, LESSER((begin | (LEAF_WEIGHTS - 1)) + 1, end), -1};
  for (long size = LEAF_WEIGHTS; begin % size == 0 && size <= end - begin; size *= CHILDREN) {
    part.end = begin + size;
    part.level++;
  }
  return part;
}

#define EACH_PART(part, span)                                            \
  for (Part part = part_at(span.start, span.end); part.begin < span.end; \
       part = part_at(part.end, span.end))

INLINE WORD largest_of_part(const WeightTree *tree, Part part) {
  return part.level < 0 ? largest_of(all_weights(tree), part.begin, part.end)
                        : (WORD)node_at(tree, part.level, part.begin)->largest;
}

INLINE ulong total_of_part(const WeightTree *tree, Part part, Scale scale) {
  return part.level < 0 ? sum_bin(all_weights(tree), 0, part.begin, part.end, part.end, scale)
                        : total_of_node(node_at(tree, part.level, part.begin), scale);
}

// The first part of `span` that `stops`. If that is a node above level 0, the search goes on among
// its children.
#define FIND_PART(part, span, stops)             \
  Part part = part_at(span.start, span.end);     \
  for (long end = span.end; part.begin < end;) { \
    if (!(stops)) {                              \
      part = part_at(part.end, end);             \
    } else if (part.level > 0) {                 \
      part = part_at(part.begin, part.end - 1);  \
    } else {                                     \
      break;                                     \
    }                                            \
  }

// A group takes one share of the spans.
KERNEL check_shared_weights(const CheckSharedWeights *p, long group) {
  local uint lowest[2];
  const WeightTree *tree = &p->tree;
  Share share = find_share(tree->spans.rows, group);
  long found = NONE_FOUND;
  EACH_OF_SHARE (row, share) {
    Span span = span_of_row(&tree->spans.spans, row, false);
    FIND_PART(part, span, largest_of_part(tree, part) >= INFINITE)
    for (long i = part.begin; i < LESSER(part.end, span.end); i++)
      if (largest_of(all_weights(tree), i, i + 1) >= INFINITE) found = LESSER(found, i);
  }
  if (found_first(lowest, found))
    report(p->check, group, found, *(global WORD *)list_item(tree->spans.weights, found),
           FRACTION_BITS, 0);
}

// Adds a part's total to `*sum`, unless that would take it past `target`.
INLINE bool passes(const WeightTree *tree, Part part, Scale scale, ulong target, ulong *sum) {
  ulong through = *sum + total_of_part(tree, part, scale);
  *sum = through > target ? *sum : through;
  return through > target;
}

KERNEL draw_from_shared_weights(const DrawFromSharedWeights *p, long group) {
  if (is_stopped(p->gate)) return;
  const WeightTree *tree = &p->tree;
  const Drawing *drawing = &p->drawing;
  Share share = find_share(tree->spans.rows, group);
  EACH_OF_SHARE (row, share) {
    Span span = span_of_row(&tree->spans.spans, row, false);
    WORD largest = 0;
    EACH_PART (part, span) {
      WORD own = largest_of_part(tree, part);
      largest = GREATER(largest, own);
    }
    Survey survey = {.top_log = largest ? log_of(largest) : 0};
    Scale scale = scale_of(survey, span.end - span.start);
    ulong total = 0;
    EACH_PART (part, span) total += largest ? total_of_part(tree, part, scale) : 0;
    uint4 key = row_key(drawing->draws, row, WEIGHTED);
    for (long column = 0; column < drawing->grid.width; column++) {
      uint4 fraction = block_at(key, drawing->draws.start + column, 0);
      ulong target = take_below(&fraction, total);
      ulong sum = 0;
      long drawn = -1;
      if (total) {
        FIND_PART(part, span, passes(tree, part, scale, target, &sum))
        drawn =
            search_bin(all_weights(tree), 0, part.begin, part.end, part.end, scale, sum, target);
      }
      store_draw(drawing, row, column, drawn);
    }
  }
}
