// The whole of top_k on a CPU, for lists of up to LONGEST elements. A work-item takes some
// lists, and for each it goes through three steps with few branches:
//
// 1. It works out the keys. Of a list that is much longer than what is wanted, it bounds them as
//    best.cl does.
// 2. It lists the candidates: the keys that are within the bound.
// 3. It ranks each candidate by counting those that come before it, a vector of them at a time.
//
// If very few are wanted, it picks them one at a time in place of the last two steps.
//
// -D one of U8, U16, U32, U64

#include "sample/top_keys.cl"

#define LONGEST (sizeof(KEY) == 8 ? SHORT_WIDE_LIST : SHORT_LIST)
// Counting takes time with the square of this. A list with more candidates goes through a heap.
#define MOST_COUNTED 256

typedef union {
  Keys vectors[LONGEST / LANES + 1];
  KEY each[LONGEST + LANES];
} KeyList;

// Lanes past the end get the last key, and come after any others with it. A list that another
// follows in memory `may_pass` its end.
INLINE void load_list(const Source *source, int count, bool may_pass, local KeyList *keys) {
  int whole = count / LANES;
  ROLLED for (int v = 0; v < whole; v++)
    keys->vectors[v] = load_keys(source, v * LANES, (v + 1) * LANES);
  if (count % LANES == 0) return;
  Keys last = may_pass ? load_keys(source, whole * LANES, (whole + 1) * LANES)
                       : load_keys(source, whole * LANES, count);
  keys->vectors[whole] =
      CONVERT(KEY, lane_numbers()) < (Keys)(count % LANES) ? last : (Keys)LAST_KEY;
}

// At least `wanted` keys are at most this. There are `classes` vectors of classes.
INLINE KEY bound_keys(local const KeyList *keys, int vectors, int wanted, int classes,
                      local Keys *least) {
  for (int v = 0; v < classes; v++) {
    Keys mine = keys->vectors[v];
    for (int i = v + classes; i < vectors; i += classes) mine = LESSER(mine, keys->vectors[i]);
    least[v] = mine;
  }
  return nth_least(least, classes, wanted);
}

// Moves the candidates to the front, in order, and gives their number. No more than `wanted` that
// tie with the bound can win. It stops soon after it has found too many.
INLINE int list_candidates(local KeyList *keys, int count, int wanted, KEY bound,
                           ushort *positions) {
  ushort hits[LONGEST / LANES];
  ushort vectors[LONGEST / LANES + 1];
  int with_hits = 0;
  for (int v = 0; v * LANES < count; v++) {
    hits[v] = (ushort)lane_bits(CONVERT(int, keys->vectors[v] <= (Keys)bound));
    vectors[with_hits] = (ushort)v;
    with_hits += hits[v] != 0;
  }
  int listed = 0;
  int ties = 0;
  for (int i = 0; i < with_hits && listed <= MOST_COUNTED; i++) {
    for (uint left = hits[vectors[i]]; left; left &= left - 1) {
      int position = vectors[i] * LANES + lowest_bit(left);
      KEY key = keys->each[position];
      ties += key == bound;
      keys->each[listed] = key;
      positions[listed] = (ushort)position;
      listed += position < count && (key < bound || ties <= wanted);
    }
  }
  return listed;
}

// Leaves in `winners` the place of each of the first `count` keys, in order of rank.
INLINE void rank_by_counting(local const KeyList *keys, int count, ushort *winners) {
  Keys numbers = CONVERT(KEY, lane_numbers());
  for (int first = 0; first < count; first += LANES) {
    Keys mine = keys->vectors[first / LANES];
    LANES_OF(KEY) ranks = {(Keys)0};
    int end = LESSER(first + LANES, count);
    // Of equal keys, the earlier comes first.
    for (int i = 0; i < first; i++) ranks.vector += (Keys)keys->each[i] <= mine ? (Keys)1 : (Keys)0;
    for (int i = first; i < end; i++) {
      Keys other = (Keys)keys->each[i];
      ranks.vector +=
          (other < mine) | ((other == mine) & ((Keys)(i - first) < numbers)) ? (Keys)1 : (Keys)0;
    }
    for (int i = end; i < count; i++)
      ranks.vector += (Keys)keys->each[i] < mine ? (Keys)1 : (Keys)0;
    for (int i = first; i < end; i++) winners[ranks.lane[i - first]] = (ushort)i;
  }
}

// Picks the winners one at a time, each as the first of the least keys that are left. It gives up
// if the last key would win, since that is also what marks those that are taken.
INLINE bool pick_in_turn(local KeyList *keys, int vectors, int wanted, ushort *winners) {
  Keys numbers = CONVERT(KEY, lane_numbers());
  KEY taken = LAST_KEY;
  for (int rank = 0; rank < wanted; rank++) {
    Keys least = (Keys)LAST_KEY;
    Keys places = (Keys)0;
    ROLLED for (int v = 0; v < vectors; v++) {
      Keys own = numbers + (KEY)(v * LANES);
      Keys left = keys->vectors[v] = own == (Keys)taken ? (Keys)LAST_KEY : keys->vectors[v];
      places = left < least ? own : places;
      least = LESSER(left, least);
    }
    KEY best = least_lane(least);
    if (RARELY(best == LAST_KEY)) return false;
    taken = least_lane(least == (Keys)best ? places : (Keys)LAST_KEY);
    winners[rank] = (ushort)taken;
  }
  return true;
}

// This is rare, but PoCL's compiler crashes on a call that is passed a kernel's local memory.
INLINE void pick_with_heap(const Source *source, int count, int wanted, local Ranks *ranks,
                           local PickState *pick, ushort *winners) {
  find_best(source, 0, count, wanted, ranks, pick);
  for (int i = 0; i < wanted; i++) winners[i] = (ushort)bounded(ranks->positions[i], count);
}

KERNEL rank_short_lists(const RankShortLists *p, long group) {
  // A list goes through the heap only once its keys are of no more use. Together they would not fit
  // the stack that a caller is promised to need.
  local union {
    KeyList keys;
    Ranks ranks;
  } room;
  local PickState pick;
  const RankedOutput *ranked = &p->ranked;
  Share lists = find_share(p->lists, group);
  int count = (int)ranked->count;
  int wanted = (int)ranked->wanted;
  int vectors = (count + LANES - 1) / LANES;
  int classes = class_vectors(wanted);
  bool picks_in_turn = wanted == 1 || (count > LANES && wanted * (vectors + 8) <= 80);
  EACH_OF_SHARE (list, lists) {
    Source source = {find_matrix(&ranked->grid, &ranked->x, list), p->order};
    ushort positions[MOST_COUNTED + 2 * LANES], winners[MOST_COUNTED];
    load_list(&source, count, list < p->followed, &room.keys);
    bool is_bounded = false;
    bool is_ranked;
    if (picks_in_turn) {
      is_ranked = pick_in_turn(&room.keys, vectors, wanted, winners);
    } else {
      int listed = count;
      is_bounded = vectors > 2 * classes || count > MOST_COUNTED;
      if (is_bounded) {
        KEY bound = bound_keys(&room.keys, vectors, wanted, classes, pick.least);
        listed = list_candidates(&room.keys, count, wanted, bound, positions);
      }
      is_ranked = listed <= MOST_COUNTED;
      if (is_ranked) rank_by_counting(&room.keys, listed, winners);
    }
    if (RARELY(!is_ranked)) {
      pick_with_heap(&source, count, wanted, &room.ranks, &pick, winners);
      is_bounded = false;
    }
    Matrix index = find_matrix(&ranked->grid, &ranked->index.at, list);
    Matrix values = find_matrix(&ranked->grid, &ranked->values, list);
    for (int rank = 0; rank < wanted; rank++) {
      long position = is_bounded ? positions[winners[rank]] : winners[rank];
      store_index(cell(index, 0, rank), ranked->index.size, position);
      if (ranked->value_size)
        *(global WORD *)cell(values, 0, rank) = *(global WORD *)cell(source.x, 0, position);
    }
  }
}
