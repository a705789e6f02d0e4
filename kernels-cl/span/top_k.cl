// The best k terms of each span or group, in the order of top_k.
//
// The terms' keys are stored, and over them a tree in which each node has the best of FAN nodes of
// the level below. The best of any range then takes fewer than 2 FAN nodes of each level. A
// work-item takes one span, and keeps a heap of ranges by their best terms. The top of the heap is
// the next result, and the two ranges beside that term take its place. So a span costs about 2k
// searches, however long it is.
//
// -D one of U8, U16, U32, U64

#include "sample/top_keys.cl"
#include "shared/index.cl"
#include "shared/tree_order.cl"
#include "span/bounds.cl"
#include "span/rows.cl"

INLINE KEY key_of(const Ranking *ranking, long position) {
  Source source = {{list_item(ranking->x, 0), 0, ranking->x.step}, ranking->order};
  return load_keys(&source, position, position + 1);
}

// `position` is -1 where a span has no more terms.
INLINE void store_ranked(const Ranking *ranking, long row, long rank, long position) {
  store_index(cell(only_matrix(&ranking->positions.at), row, rank), ranking->positions.size,
              position);
  WORD value =
      position < 0 ? (WORD)ranking->empty : *(global WORD *)list_item(ranking->x, position);
  *(global WORD *)cell(only_matrix(&ranking->values), row, rank) = value;
}

// A range of places, and its best term.
typedef struct {
  ulong key;
  uint place, begin, end, unused;
} Range;

// Takes the node of `level` that starts at `place`, if it is better. Equal keys go by place.
INLINE void try_node(const KeyTree *tree, int level, long place, Range *range) {
  long row = level ? node_row(tree->length, false, level, place) : 0;
  KEY key = ((global KEY *)tree->keys)[level ? tree->length + row : place];
  if (key >= range->key && range->place != UINT_MAX) return;
  range->key = key;
  range->place = level ? tree->places[row] : (uint)place;
}

// The grid has a piece for each node of the level. Level 0 is the keys themselves.
KERNEL build_key_level(const BuildKeyLevel *p, long group) {
  const KeyTree *tree = &p->tree;
  if (is_stopped(tree->ranking.gate)) return;
  Tile tile = find_tile(&p->grid, work_item(group));
  global KEY *keys = (global KEY *)tree->keys;
  int level = (int)p->level;
  EACH_PIECE (i, tile) {
    if (level == 0) {
      keys[i] = key_of(&tree->ranking, listed_at(tree->terms, i));
      continue;
    }
    Range node = {0, UINT_MAX, 0, 0, 0};
    for (int child = 0; child < FAN; child++)
      try_node(tree, level - 1, (i * FAN + child) * node_size(level - 1), &node);
    long row = node_row(tree->length, false, level, i * node_size(level));
    keys[tree->length + row] = (KEY)node.key;
    tree->places[row] = node.place;
  }
}

INLINE void store_range(global Range *to, ulong key, uint place, uint begin, uint end) {
  to->key = key;
  to->place = place;
  to->begin = begin;
  to->end = end;
}

INLINE void move_range(global Range *to, global const Range *from) {
  store_range(to, from->key, from->place, from->begin, from->end);
}

// Adds the places [begin, end) to the heap, unless there are none.
INLINE void push_range(const KeyTree *tree, global Range *heap, long *size, uint begin, uint end) {
  if (begin >= end) return;
  Range range = {0, UINT_MAX, begin, end, 0};
  for (long place = begin; place < end;) {
    int level = LESSER(lowest_bit(place), highest_bit(end - place)) / FAN_BITS;
    try_node(tree, level, place, &range);
    place += node_size(level);
  }
  long at = (*size)++;
  for (; at > 0; at = (at - 1) / 2) {
    global const Range *parent = heap + (at - 1) / 2;
    if (!goes_before(range.key, range.place, parent->key, parent->place)) break;
    move_range(heap + at, parent);
  }
  store_range(heap + at, range.key, range.place, begin, end);
}

INLINE bool is_better(global const Range *range, global const Range *other) {
  return goes_before(range->key, range->place, other->key, other->place);
}

INLINE void pop_range(global Range *heap, long *size) {
  global const Range *last = heap + --*size;
  long at = 0;
  for (long child; (child = 2 * at + 1) < *size; at = child) {
    child += child + 1 < *size && is_better(heap + child + 1, heap + child);
    if (!is_better(heap + child, last)) break;
    move_range(heap + at, heap + child);
  }
  move_range(heap + at, last);
}

// The grid has a row for each span.
KERNEL rank_spans(const RankSpans *p, long group) {
  const KeyTree *tree = &p->tree;
  const Ranking *ranking = &tree->ranking;
  if (is_stopped(ranking->gate)) return;
  Tile tile = find_tile(&p->each.grid, work_item(group));
  Bounds bounds = find_bounds(&p->each.grid, &p->each.spans, 0);
  EACH_ROW (i, tile) {
    global Range *heap = (global Range *)p->heaps + i * p->heap_room;
    long size = 0;
    Span span = span_at(&bounds, i);
    // The ranges [begin, taken) and [after, end) have yet to enter the heap.
    uint begin = (uint)span.start, taken = (uint)span.end, after = 0, end = 0;
    ROLLED for (long rank = 0; rank < ranking->k; rank++) {
      ROLLED for (int side = 0; side < 2; side++)
        push_range(tree, heap, &size, side ? after : begin, side ? end : taken);
      begin = taken = after = end = 0;
      store_ranked(ranking, i, rank, size ? listed_at(tree->terms, heap->place) : -1);
      if (!size) continue;
      begin = heap->begin;
      taken = heap->place;
      after = taken + 1;
      end = heap->end;
      pop_range(heap, &size);
    }
  }
}

// cpu: for a small k, one work-item keeps a sorted list for each group, and needs no sort of the
// ids. Most terms lose to their list's last key, which lies in an array of its own. It checks the
// ids on the way, and writes no result before it has seen them all.
KERNEL rank_by_id(const RankById *p, long group) {
#if !GPU
  const Ranking *ranking = &p->ranking;
  if (is_stopped(ranking->gate)) return;
  // There is only one group. Without this test, PoCL 7 runs the loop over the terms twice.
  if (group > 0) return;
  long k = ranking->k;
  ulong count = p->ids.height;
  global KEY *last_keys = (global KEY *)p->last_keys;
  global ulong2 *lists = (global ulong2 *)p->lists;
  for (ulong id = 0; id < count; id++) last_keys[id] = LAST_KEY;
  for (ulong i = 0; i < count * k; i++) lists[i] = (ulong2)ULONG_MAX;
  for (long i = 0; i < p->terms; i++) {
    ulong id = index_at(&p->ids, i);
    if (RARELY(id >= count)) {
      if (!is_bad_index(&p->ids, id)) continue;
      if (p->check.call) report(p->check, 0, i, id, count, 0);
      return;
    }
    if (i + 16 < p->terms) PREFETCH(lists + index_at(&p->ids, i + 16) * k);
    KEY key = key_of(ranking, i);
    if (key > last_keys[id]) continue;
    // A term goes behind those that tie with it, and before any place that is still free.
    global ulong2 *list = lists + id * k;
    long at = k;
    for (; at > 0 && (key < list[at - 1].x || list[at - 1].y == ULONG_MAX); at--)
      if (at < k) list[at] = list[at - 1];
    if (at < k) list[at] = (ulong2)(key, i);
    last_keys[id] = (KEY)list[k - 1].x;
  }
  for (ulong id = 0; id < count; id++)
    for (long rank = 0; rank < k; rank++)
      store_ranked(ranking, id, rank, (long)lists[id * k + rank].y);
#endif
}
