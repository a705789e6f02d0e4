// Results on floats that round at every step have the bits in the self-test's answers: on every
// device, in every profile, and in either layout.

#include "arrays.h"

TEST(every_operation_gives_the_same_bits_everywhere) {
  EACH_CASE (dtype, NUMBER_TYPES, 1)
    if (is_computable(dtype)) OK(rowcl_context_self_test(ctx, dtype));
  REFUSED(TYPE, "has type bool", rowcl_context_self_test(ctx, ROWCL_BOOL));
}
