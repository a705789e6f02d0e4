// Loses a context, or has a kernel read past an allocation. The sanitizer must notice.

#include <rowcl.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **arguments) {
  rowcl_context *ctx;
  for (int i = 0; i < 3; i++) rowcl_context_create(NULL, &ctx);
  if (count < 2 || strcmp(arguments[1], "overrun")) return 0;
  float copy[100];
  rowcl_array dst = rowcl_vector(copy, ROWCL_F32, 100);
  rowcl_array src = rowcl_vector(calloc(96, sizeof(float)), ROWCL_F32, 100);
  return rowcl_copy_rows(ctx, &dst, &src, NULL);
}
