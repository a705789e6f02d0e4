// The walk of the gpu profile. A work-item loads IN_FLIGHT pieces, then stores them. Pieces are cut
// at the output's 16-byte boundaries, so a ragged row is slow only at its two ends.
#if GPU

// A file whose `locate` takes many registers defines HEAVY_LOCATE. Scalars of f64 then go two at a
// time, since four would spill on Intel's GPUs.
#if defined(HEAVY_LOCATE) && defined(F64) && LANES == 1
#define PIECES_AT_ONCE 2
#else
#define PIECES_AT_ONCE IN_FLIGHT
#endif

// A piece between its load and its store.
typedef struct {
  Loaded loaded;
  Address out;
  long out_step;
  int first, last;
} HeldPiece;

INLINE void load_piece(const Walk *walk, const Route *route, bool inside, long piece,
                       HeldPiece *held) {
  long column = piece * LANES - lanes_past_boundary(route->out);
  held->first = lanes_before(0, column);
  held->last = route->live && inside ? lanes_before(walk->grid.width, column) : 0;
  // Vector variants are launched on contiguous output rows only.
  held->out_step = LANES > 1 ? SIZE : route->out_step;
  held->out = route->out + column * held->out_step;
  load_inputs(route, walk->action, column, held->first, held->last, &held->loaded);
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
    UNROLLED for (int first = 0; first < IN_FLIGHT; first += PIECES_AT_ONCE) {
      HeldPiece pieces[PIECES_AT_ONCE];
      UNROLLED for (int i = 0; i < PIECES_AT_ONCE; i++) {
        long row = tile.row + (first + i) * (turn ? 0 : walk->pace.row_jump);
        Route route =
            locate_unless_known(job, LESSER(row, grid->rows - 1), row == tile.row, first_route);
        load_piece(walk, &route, row < grid->rows, tile.piece + (first + i) * walk->pace.piece_jump,
                   pieces + i);
      }
      UNROLLED for (int i = 0; i < PIECES_AT_ONCE; i++) {
        const HeldPiece *held = pieces + i;
        store_outcome(&held->loaded, walk->action, held->out, held->out_step, held->first,
                      held->last);
      }
    }
    tile.piece = LESSER(tile.piece + IN_FLIGHT * walk->pace.piece_jump, grid->pieces);
  }
}
#endif
