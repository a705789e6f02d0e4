// Times a sparse matrix times a vector against the plain loop. It fails on a wrong result, and with
// the argument --floors also if rowcl takes more than twice as long.

#include <math.h>
#include <rowcl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROWS = 200000, MOST_IN_A_ROW = 16, TURNS = 31 };

static double x[ROWS], ours[ROWS], theirs[ROWS], entries[ROWS * MOST_IN_A_ROW];
static int32_t offsets[ROWS + 1], columns[ROWS * MOST_IN_A_ROW];

static double seconds(void) {
  struct timespec now;
  timespec_get(&now, TIME_UTC);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *times) {
  qsort(times, TURNS, sizeof *times, ascending);
  return times[TURNS / 2];
}

static void multiply_in_a_loop(void) {
  for (int row = 0; row < ROWS; row++) {
    double sum = 0;
    for (int32_t i = offsets[row]; i < offsets[row + 1]; i++) sum += entries[i] * x[columns[i]];
    theirs[row] = sum;
  }
}

static rowcl_status multiply_with_rowcl(rowcl_context *ctx) {
  rowcl_array vector = rowcl_vector(x, ROWCL_F64, ROWS);
  rowcl_array starts = rowcl_vector(offsets, ROWCL_I32, ROWS);
  rowcl_array ends = rowcl_vector(offsets + 1, ROWCL_I32, ROWS);
  rowcl_array index = rowcl_vector(columns, ROWCL_I32, offsets[ROWS]);
  rowcl_array weights = rowcl_vector(entries, ROWCL_F64, offsets[ROWS]);
  rowcl_array out = rowcl_vector(ours, ROWCL_F64, ROWS);
  return rowcl_span_pool(ctx, &vector, &starts, &ends, &index, &weights, NULL, NULL, &out, NULL,
                         NULL);
}

// Gives the loop's time over rowcl's.
static double compare(rowcl_context *ctx, int in_a_row) {
  for (int row = 0; row < ROWS; row++) {
    x[row] = rand() / (double)RAND_MAX;
    offsets[row + 1] = offsets[row] + in_a_row;
  }
  for (int32_t i = 0; i < offsets[ROWS]; i++) {
    columns[i] = rand() % ROWS;
    entries[i] = rand() / (double)RAND_MAX;
  }
  double own_times[TURNS], loop_times[TURNS];
  for (int turn = 0; turn < TURNS; turn++) {
    double start = seconds();
    if (multiply_with_rowcl(ctx)) exit(1);
    double middle = seconds();
    multiply_in_a_loop();
    own_times[turn] = middle - start;
    loop_times[turn] = seconds() - middle;
  }
  for (int row = 0; row < ROWS; row++)
    if (!(fabs(ours[row] - theirs[row]) < 1e-12)) exit(1);
  return median(loop_times) / median(own_times);
}

int main(int count, char **arguments) {
  (void)arguments;
  rowcl_context *ctx;
  if (rowcl_context_create(NULL, &ctx)) return 1;
  double five = compare(ctx, 5), sixteen = compare(ctx, 16);
  printf("A sparse product from C: %.2fx with 5 entries a row, %.2fx with 16.\n", five, sixteen);
  return count > 1 && fmin(five, sixteen) < 0.5;
}
