// The smallest whole program: prints the versions and one gather.

#include <rowcl.h>
#include <stdio.h>

int main(void) {
  float values[] = {10, 20, 30}, picked[2];
  int32_t rows[] = {2, 0};
  rowcl_array src = rowcl_vector(values, ROWCL_F32, 3), index = rowcl_vector(rows, ROWCL_I32, 2);
  rowcl_array out = rowcl_vector(picked, ROWCL_F32, 2);
  rowcl_context *ctx;
  if (rowcl_context_create(NULL, &ctx) || rowcl_gather_rows(ctx, &src, &index, &out, NULL)) {
    puts(rowcl_last_error());
    return 1;
  }
  rowcl_context_destroy(ctx);
  printf("%s %s %g %g\n", ROWCL_VERSION, rowcl_version(), picked[0], picked[1]);
  return 0;
}
