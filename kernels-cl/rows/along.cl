// Moves single elements between a list and the places along one axis that an index names. The
// indexes have passed check_indexes. A grid's tile is of the list, or for put_in_order, of what is
// left of it without that axis.
#include "shared/fault.cl"
#include "shared/grid.cl"

// A GPU's work-item takes this many elements, a row's pieces apart.
#define ABREAST (GPU ? IN_FLIGHT : 1)

typedef struct {
  Matrix list, index, array;
} Sides;

INLINE Sides find_sides(const Along *along, Tile tile) {
  const Grid *grid = &along->grid;
  Sides sides = {find_matrix(grid, &along->list, tile.outer),
                 find_matrix(grid, &along->index.at, tile.outer),
                 find_matrix(grid, &along->array, tile.outer)};
  return sides;
}

// From the array's first element along the axis, in bytes.
INLINE long distance_of(const Along *along, Address index, long size) {
  long named = load_index(index, size);
  return (named + (along->height & named >> 63)) * along->step;
}

INLINE void take_tile(const Along *along, Tile tile, long size) {
  Sides sides = find_sides(along, tile);
  long apart = along->grid.pieces, last = along->grid.width - 1;
  EACH_ROW (row, tile) _Pragma("unroll 4") EACH_PIECE (piece, tile) {
      WORD words[ABREAST];
      UNROLLED for (int i = 0; i < ABREAST; i++) {
        long column = i ? LESSER(piece + i * apart, last) : piece;
        words[i] = *(global WORD *)(cell(sides.array, row, column) +
                                    distance_of(along, cell(sides.index, row, column), size));
      }
      UNROLLED for (int i = 0; i < ABREAST; i++)
        if (i == 0 || piece + i * apart <= last)
          *(global WORD *)cell(sides.list, row, piece + i * apart) = words[i];
    }
}

KERNEL take_along(const TakeAlong *p, long group) {
  if (is_stopped(p->along.gate)) return;
  Tile tile = find_tile(&p->along.grid, work_item(group));
  if (p->along.index.size == 8)
    take_tile(&p->along, tile, 8);
  else
    take_tile(&p->along, tile, 4);
}

// A work-item makes all the stores that could meet, in order, so the last of duplicates stays. A
// CPU takes `count` at a time along whichever way the index lies in memory.
INLINE void put_tile(const PutInOrder *p, Tile tile, long size) {
  Sides sides = find_sides(&p->along, tile);
  long together = p->goes_along ? p->count : 1;
  EACH_ROW (row, tile)
    for (long first = 0; first < p->count; first += together)
      EACH_PIECE (column, tile) {
        Address array = cell(sides.array, row, column), index = cell(sides.index, row, column),
                list = cell(sides.list, row, column);
        for (long i = first; i < first + together; i++)
          *(global WORD *)(array + distance_of(&p->along, index + i * p->index_step, size)) =
              *(global WORD *)(list + i * p->list_step);
      }
}

KERNEL put_in_order(const PutInOrder *p, long group) {
  if (is_stopped(p->along.gate)) return;
  Tile tile = find_tile(&p->along.grid, work_item(group));
  if (p->along.index.size == 8)
    put_tile(p, tile, 8);
  else
    put_tile(p, tile, 4);
}

// Lists the number of each named element, counted from the array's lowest, for a flat scatter. Its
// sort reads them even in a call that has failed its check.
KERNEL list_places(const ListPlaces *p, long group) {
  Tile tile = find_tile(&p->along.grid, work_item(group));
  Sides sides = find_sides(&p->along, tile);
  bool stopped = is_stopped(p->along.gate);
  EACH_ROW (row, tile)
    EACH_PIECE (column, tile) {
      long place = cell(sides.array, row, column) - p->along.array.data - p->lowest;
      if (!stopped)
        place += distance_of(&p->along, cell(sides.index, row, column), p->along.index.size);
      *(global long *)cell(sides.list, row, column) = place >> p->size_bits;
    }
}
