// Gathers two rows, as often as the argument says. `make bench` counts what one warm call costs.

#include <rowcl.h>
#include <stdlib.h>

int main(int count, char **arguments) {
  float table[8][16] = {[5] = {7}}, picked[2][16];
  int64_t rows[] = {5, 2};
  rowcl_array src = rowcl_matrix(table, ROWCL_F32, 8, 16, 16),
              index = rowcl_vector(rows, ROWCL_I64, 2);
  rowcl_array out = rowcl_matrix(picked, ROWCL_F32, 2, 16, 16);
  rowcl_context *ctx;
  if (count != 2 || rowcl_context_create(NULL, &ctx)) return 1;
  for (int left = atoi(arguments[1]); left > 0; left--)
    if (rowcl_gather_rows(ctx, &src, &index, &out, NULL) || picked[0][0] != 7) return 1;
  return 0;
}
