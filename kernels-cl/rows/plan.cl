// Walks the moves of a plan, between the rows of one flat array and those of a bank.
// The table mirrors table.rs.

#define MOVES_PER_BOOKMARK 16
#define ZEROS (-1)

// Moves [begin, end) of the plan, all on one matrix or on ZEROS.
typedef struct {
  long begin, end, matrix;
  long listed;  // where they start in the list; -1 if they follow the steps
  long flat, flat_step, row, row_step;
} Piece;

typedef struct {
  long flat, row;
} Move;

struct Job {
  Matrix flat;
  Bank bank;
  global const Piece *pieces;
  global const long *bookmarks;  // the piece of every MOVES_PER_BOOKMARK-th move
  global const Move *list;
  long first_move, into_flat;
};

INLINE Line locate(const Job *job, long move) {
  move += job->first_move;
  global const Piece *piece = job->pieces + job->bookmarks[(ulong)move / MOVES_PER_BOOKMARK];
  while (move >= piece->end) piece++;
  long i = move - piece->begin;
  Move rows = {piece->flat + i * piece->flat_step, piece->row + i * piece->row_step};
  if (piece->listed >= 0) rows = job->list[piece->listed + i];
  Matrix matrix = bank_matrix(&job->bank, piece->matrix);
  Line line = line_either_way(job->into_flat, job->flat, rows.flat, matrix, rows.row);
  line.zero = piece->matrix == ZEROS;
  return line;
}

WALKING_KERNEL walk_rows(WALK, OPERAND(flat), BANK_PARAMETERS, global const Piece *pieces,
                         global const long *bookmarks, global const Move *list, long first_move,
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
