// Walks whole rows between an array and a packed list, by the words that count_rows made.

struct Job {
  Matrix array, list;
  global const ulong *counts, *bits;
  long first_row, into_list;
};

INLINE Line locate(const Job *job, long row) {
  long number = job->first_row + row;
  ulong word = job->bits[number >> 6], bit = 1ul << (number & 63);
  long entry = (long)(job->counts[number >> 6] + popcount(word & (bit - 1)));
  Line line = line_either_way(job->into_list, job->list, entry, job->array, row);
  line.live = (word & bit) != 0;
  return line;
}

WALKING_KERNEL walk_rows(WALK, OPERAND(array), OPERAND(list), global const ulong *counts,
                         global const ulong *bits, long into_list) {
  if (STOPPED) return;
  Tile tile = find_tile(&grid, get_global_id(0));
  Job job = {MATRIX(array, tile.outer), MATRIX(list, 0), counts, bits,
             tile.outer * grid.rows,    into_list};
  walk_tile(&grid, walk, tile, &job);
}
