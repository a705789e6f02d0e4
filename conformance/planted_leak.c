// Loses a context, which the leak check must notice.

#include <rowcl.h>

int main(void) {
  rowcl_context *ctx;
  for (int i = 0; i < 3; i++) rowcl_context_create(NULL, &ctx);
  return 0;
}
