// The walk of the gpu profile. A work-item loads IN_FLIGHT pieces, then stores them. Pieces are cut
// at the output's 16-byte boundaries, so a ragged row is slow only at its two ends.
#if GPU

// A file that is short of registers takes them fewer at a time.
#ifndef AIRBORNE
#define AIRBORNE IN_FLIGHT
#endif

// A piece between its load and its store.
typedef struct {
  Loaded loaded;
  Address out;
  long out_step;
  int first, last;
} Flight;

INLINE void take_off(const Walk *walk, const Route *route, bool inside, long piece,
                     Flight *flight) {
  long column = piece * LANES - lanes_past_boundary(route->out);
  flight->first = lanes_before(0, column);
  flight->last = route->live && inside ? lanes_before(walk->grid.width, column) : 0;
  // Vector variants are launched on contiguous output rows only.
  flight->out_step = LANES > 1 ? SIZE : route->out_step;
  flight->out = route->out + column * flight->out_step;
  load_inputs(route, walk->action, column, flight->first, flight->last, &flight->loaded);
}

INLINE Route locate_unless_known(const Job *job, long row, bool is_known, Route known) {
  if (is_known) return known;
  return locate(job, row);
}

INLINE void walk_tile(const Walk *walk, Tile tile, const Job *job) {
  if (tile.row >= tile.row_end || tile.piece >= tile.piece_end) return;
  const Grid *grid = &walk->grid;
  Route first_route = locate(job, tile.row);
  // A compiler that sees a plain stride from turn to turn keeps an address for every lane, which
  // doubles the registers. The LESSER and the `turn ?` hide it, and change no result.
  ROLLED for (int turn = 0; turn < walk->pace.turns; turn++) {
    UNROLLED for (int first = 0; first < IN_FLIGHT; first += AIRBORNE) {
      Flight flights[AIRBORNE];
      UNROLLED for (int i = 0; i < AIRBORNE; i++) {
        long row = tile.row + (first + i) * (turn ? 0 : walk->pace.row_jump);
        Route route =
            locate_unless_known(job, LESSER(row, grid->rows - 1), row == tile.row, first_route);
        take_off(walk, &route, row < grid->rows, tile.piece + (first + i) * walk->pace.piece_jump,
                 flights + i);
      }
      UNROLLED for (int i = 0; i < AIRBORNE; i++) {
        const Flight *flight = flights + i;
        store_outcome(&flight->loaded, walk->action, flight->out, flight->out_step, flight->first,
                      flight->last);
      }
    }
    tile.piece = LESSER(tile.piece + IN_FLIGHT * walk->pace.piece_jump, grid->pieces);
  }
}
#endif
