// cpu: checks an index a batch at a time, and lists the terms that go to one part of the places,
// which is `places` of them from `first` on. A kernel that follows the list has no branch to
// mispredict, and can prefetch the state of later places.

#include "shared/avx2.cl"
#include "shared/index.cl"

#define BATCH 1024
// How many terms ahead a kernel may prefetch the state of a place.
#define LEAD 32

// A batch's own terms: for each, its place less `first`, and its position in the batch.
typedef struct {
  uint places[BATCH + LEAD], positions[BATCH + LEAD];
  long count;
} Batch;

// Lists a dense index eight at a time, until it meets one that is negative or too large. It gives
// the number that it has been through.
INLINE long list_in_vectors(Address index, long size, long count, uint height, uint first,
                            uint places, Batch *batch) {
  long done = 0;
#ifdef PACKS_LANES
  typedef struct __attribute__((packed)) {
    uint8 all;
  } Eight;
  uint8 positions = (uint8)(0, 1, 2, 3, 4, 5, 6, 7);
  long listed = 0;
  for (; done + 8 <= count; done += 8, index += 8 * size, positions += 8) {
    PREFETCH(index + BATCH * size);
    uint8 rows = ((global Eight *)index)->all;
    uint8 highs = rows >> 31;
    if (size == 8) {
      uint8 more = ((global Eight *)index)[1].all;
      highs = __builtin_shufflevector(rows, more, 1, 3, 9, 11, 5, 7, 13, 15);
      rows = __builtin_shufflevector(rows, more, 0, 2, 4, 6, 8, 10, 12, 14);
    }
    if (RARELY(sign_bits((highs != 0) | (rows >= height)))) break;
    uchar are_own = sign_bits(rows - first < places);
    ((Eight *)(batch->places + listed))->all = packed_lanes(rows - first, are_own);
    ((Eight *)(batch->positions + listed))->all = packed_lanes(positions, are_own);
    listed += __builtin_popcount(are_own);
  }
  batch->count = listed;
#endif
  return done;
}

// Lists `count` terms from `index` on, and gives the position among them of the first bad index.
OUTLINED long list_batch(const RowIndex *rules, ulong first, ulong places, Address index,
                         long count, Batch *batch) {
  List list = rules->list;
  ulong height = rules->height;
  long i = batch->count = 0;
  if (list.step == 8 && list.size == 8)
    i = list_in_vectors(index, 8, count, height, first, places, batch);
  if (list.step == 4 && list.size == 4)
    i = list_in_vectors(index, 4, count, height, first, places, batch);
  long listed = batch->count;
  for (; i < count; i++) {
    long row = load_index(index + i * list.step, list.size);
    if (RARELY((ulong)row >= height)) {
      if (is_bad_index(rules, row)) return i;
      row = wrapped(rules, row);
    }
    batch->places[listed] = (uint)(row - first);
    batch->positions[listed] = (uint)i;
    listed += row - first < places;
  }
  batch->count = listed;
  for (int later = 0; later < LEAD; later++)
    batch->places[listed + later] = batch->positions[listed + later] = 0;
  return NONE_FOUND;
}
