// Moves single elements between a list and the places along one axis that an index names. The
// indexes have passed check_indexes. A grid's tile is of the list, or for put_in_order, of what is
// left of it without that axis.
#include "shared/fault.cl"
#include "shared/grid.cl"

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
  if (RARELY((ulong)named >= (ulong)along->height))
    named = bounded(named + along->height, along->height);
  return named * along->step;
}

// Evenly spaced elements of the list, with their indexes and the starts of their axes.
typedef struct {
  Address list, index, array;
  long list_step, index_step, array_step;
} Line;

INLINE Line find_line(const Sides *sides, long row, long column) {
  Line line = {cell(sides->list, row, column),
               cell(sides->index, row, column),
               cell(sides->array, row, column),
               sides->list.column,
               sides->index.column,
               sides->array.column};
  return line;
}

INLINE global WORD *place_of(const Along *along, const Line *line, long i, long size) {
  return (global WORD *)(line->array + i * line->array_step +
                         distance_of(along, line->index + i * line->index_step, size));
}

INLINE void move_one(const Along *along, const Line *line, long i, long size, bool puts) {
  global WORD *listed = (global WORD *)(line->list + i * line->list_step);
  global WORD *place = place_of(along, line, i, size);
  *(puts ? place : listed) = *(puts ? listed : place);
}

// `next` leads to the axis that the work-item will visit after this line.
INLINE void move_line(const Along *along, const Line *line, long count, long next, long size,
                      bool puts) {
  long i = 0;
#if !GPU
  enum { BURST = 16, LEAD = 32 };
  if (line->list_step == sizeof(WORD) && line->index_step == size) {
    Line dense = {line->list, line->index, line->array, sizeof(WORD), size, line->array_step};
    // One axis is soon in the cache. Where each element has its own, each is a miss.
    for (; !dense.array_step && i + BURST <= count; i += BURST) {
      PREFETCH(dense.array + next + i * along->step);
      PREFETCH(dense.list + i * sizeof(WORD) + BYTES_AHEAD);
      PREFETCH(dense.index + i * size + BYTES_AHEAD);
      PREFETCH(dense.index + i * size + BYTES_AHEAD + CACHE_LINE);
      UNROLLED for (int j = 0; j < BURST; j++)
        move_one(along, &dense, i + j, size, puts);
    }
    for (; i + LEAD < count; i++) {
      PREFETCH(place_of(along, &dense, i + LEAD, size));
      move_one(along, &dense, i, size, puts);
    }
  }
#endif
  for (; i < count; i++) move_one(along, line, i, size, puts);
}

INLINE void take_tile(const Along *along, Tile tile, long size) {
  Sides sides = find_sides(along, tile);
  EACH_ROW (row, tile) {
    Line line = find_line(&sides, row, tile.piece);
#if GPU
    // IN_FLIGHT elements, a row's pieces apart.
    long apart = along->grid.pieces, last = along->grid.width - 1 - tile.piece;
    if (tile.piece >= tile.piece_end) return;
    WORD words[IN_FLIGHT];
    UNROLLED for (int i = 0; i < IN_FLIGHT; i++)
      words[i] = *place_of(along, &line, LESSER(i * apart, last), size);
    UNROLLED for (int i = 0; i < IN_FLIGHT; i++)
      if (i * apart <= last) *(global WORD *)(line.list + i * apart * line.list_step) = words[i];
#else
    move_line(along, &line, tile.piece_end - tile.piece, sides.array.row, size, false);
#endif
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
// CPU goes whichever way the index lies in memory.
INLINE void put_tile(const PutInOrder *p, Tile tile, long size) {
  Sides sides = find_sides(&p->along, tile);
  EACH_ROW (row, tile) {
    if (GPU || p->goes_along) {
      EACH_PIECE (column, tile) {
        Line line = find_line(&sides, row, column);
        line.list_step = p->list_step;
        line.index_step = p->index_step;
        line.array_step = 0;
        move_line(&p->along, &line, p->count, sides.array.column, size, true);
      }
      continue;
    }
    Line line = find_line(&sides, row, tile.piece);
    for (long i = 0; i < p->count; i++, line.list += p->list_step, line.index += p->index_step)
      move_line(&p->along, &line, tile.piece_end - tile.piece, 0, size, true);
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
