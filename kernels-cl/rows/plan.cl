// Walks the moves of a plan, between the rows of one flat array and those of a bank.
// The table mirrors table.rs.

#define MOVES_PER_BOOKMARK 16
#define ZEROS (-1)

// Moves [begin, end) of the plan, all on one matrix or on ZEROS.
typedef struct {
  long begin, end, matrix;
  long listed;  // where their (flat, row) pairs start in the list; -1 if they follow the steps
  long flat, flat_step, row, row_step;
} Piece;

struct Job {
  Matrix flat;
  Bank bank;
  global const Piece *pieces;
  global const long *bookmarks;  // the piece of every MOVES_PER_BOOKMARK-th move
  global const long2 *list;
  long first_move, into_flat;
};

INLINE Line locate(const Job *job, long move) {
  move += job->first_move;
  global const Piece *piece = job->pieces + job->bookmarks[(ulong)move / MOVES_PER_BOOKMARK];
  while (move >= piece->end) piece++;
  long i = move - piece->begin;
  long2 rows = piece->listed >= 0
                   ? job->list[piece->listed + i]
                   : (long2)(piece->flat + i * piece->flat_step, piece->row + i * piece->row_step);
  Matrix matrix = bank_matrix(&job->bank, piece->matrix);
  Line line = job->into_flat ? line_between(job->flat, rows.x, matrix, rows.y)
                             : line_between(matrix, rows.y, job->flat, rows.x);
  line.zero = piece->matrix == ZEROS;
  return line;
}

KERNEL walk_rows(WALK, OPERAND(flat), BANK_PARAMETERS, global const Piece *pieces,
                 global const long *bookmarks, global const long2 *list, long first_move,
                 long into_flat) {
  Tile tile = find_tile(&grid, get_global_id(0));
  Job job = {MATRIX(flat, tile.outer),
             FIND_BANK(tile.outer),
             pieces,
             bookmarks,
             list,
             first_move,
             into_flat};
  walk_tile(&grid, walk, tile, &job);
}
