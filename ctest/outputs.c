// What saves a C program work around a call: the shapes of results, bags, and scatters by groups.

#include "arrays.h"
#include "harness.h"

static void expect_output(rowcl_array result, uint32_t dtype, Shape shape) {
  CHECK(result.dtype == dtype && result.rank == shape.rank && !result.host && !result.buffer);
  for (int64_t axis = shape.rank - 1L, stride = 1; axis >= 0; stride *= shape.extents[axis--])
    CHECK(result.shape[axis] == shape.extents[axis] && result.strides[axis] == stride);
}

TEST(outputs_are_described_as_numpy_would_make_them) {
  Array x = new_numbers(ROWCL_I32, SHAPE(5, 3), 0, 9), flags = new_mask(SHAPE(2, 1, 1), 0.5),
        list = VALUES(ROWCL_I64, 0, 1, 3, 1, 0), picks = new_numbers(ROWCL_I64, SHAPE(5, 2), 0, 2),
        weights = VALUES(ROWCL_F64, 1, 2, 3, 4, 5);
  rowcl_array result;
  OK(rowcl_where_output(ctx, arg(&flags), arg(&x), arg(&x), &result));
  expect_output(result, ROWCL_I32, SHAPE(2, 5, 3));
  OK(rowcl_gather_rows_output(ctx, arg(&x), arg(&picks), &result, NULL));
  expect_output(result, ROWCL_I32, SHAPE(5, 2, 3));
  OK(rowcl_take_along_axis_output(ctx, arg(&x), arg(&picks), 1, &result));
  expect_output(result, ROWCL_I32, SHAPE(5, 2));
  OK(rowcl_span_reduce_output(ctx, arg(&x), arg(&list), arg(&list), NULL, &result, NULL));
  expect_output(result, ROWCL_I64, SHAPE(5, 3));
  OK(rowcl_all_spans_output(ctx, arg(&x), 2, &result, NULL));
  expect_output(result, ROWCL_I64, SHAPE(9, 3));
  OK(rowcl_group_reduce_output(ctx, arg(&x), arg(&list), NULL, -1, NULL, &result, NULL));
  expect_output(result, ROWCL_I64, SHAPE(4, 3));
  OK(rowcl_group_reduce_output(ctx, arg(&x), arg(&list), NULL, 7, arg(&weights), &result, NULL));
  expect_output(result, ROWCL_F64, SHAPE(7, 3));
  REFUSED(VALUE, "axis is 2", rowcl_take_along_axis_output(ctx, arg(&x), arg(&picks), 2, &result));
  REFUSED(VALUE, "result is NULL", rowcl_where_output(ctx, arg(&flags), arg(&x), arg(&x), NULL));
}

TEST(a_bag_leaves_out_its_padding_in_both_passes) {
  Array table = VALUES(ROWCL_F32, 1, 2, 4, 8), index = VALUES(ROWCL_I32, 0, 3, 2, 3, 1),
        offsets = VALUES(ROWCL_I64, 0, 3, 4, 4, 5), late = VALUES(ROWCL_I64, 1, 3, 4, 4, 5),
        out = new_array(ROWCL_F32, SHAPE(4)), whole = new_array(ROWCL_F32, SHAPE(4)),
        table_grad = new_array(ROWCL_F32, SHAPE(4));
  rowcl_span_options mean = span_options(ROWCL_OP_MEAN);
#define BAGS(offsets, padding, out, options)                                                  \
  rowcl_embedding_bag(ctx, arg(&table), arg(&index), arg(&offsets), padding, NULL, arg(&out), \
                      options)
  REFUSED(VALUE, "offsets[0] is 1", BAGS(late, 3, out, &mean));
  REFUSED(VALUE, "padding is -2", BAGS(offsets, -2, out, &mean));
  OK(BAGS(offsets, 3, out, &mean));
  EXPECT(out, 2.5, 0, 0, 2);
  OK(BAGS(offsets, -1, whole, NULL));
  EXPECT(whole, 13, 8, 0, 2);
  OK(rowcl_embedding_bag_grad(ctx, arg(&table), NULL, arg(&index), arg(&offsets), 3, NULL,
                              arg(&table_grad), NULL, &mean));
  EXPECT(table_grad, 0.5, 8, 0.5, 0);
}

TEST(a_scatter_by_groups_is_that_of_their_ids) {
  Array ids = VALUES(ROWCL_I32, 2, 0, 2), src = VALUES(ROWCL_F32, 1, 2, 4),
        dst = VALUES(ROWCL_F32, 10, 20, 30, 40), two = slice(dst, 0, 0, 1, 2);
  rowcl_row_options add = row_options(ROWCL_OP_ADD, 2, ROWCL_NEGATIVE_ERROR);
  rowcl_groups *groups;
  OK(rowcl_groups_create(ctx, arg(&ids), -1, ROWCL_NEGATIVE_ERROR, &groups));
  REFUSED(VALUE, "3 groups", rowcl_scatter_groups(ctx, arg(&two), groups, arg(&src), &add));
  OK(rowcl_scatter_groups(ctx, arg(&dst), groups, arg(&src), &add));
  rowcl_groups_destroy(groups);
  EXPECT(dst, 14, 20, 40, 40);
}

TEST(a_gather_by_groups_is_that_of_their_ids) {
  Array ids = VALUES(ROWCL_I32, 2, -1, 0), src = VALUES(ROWCL_F32, 1, 2, 4),
        two = slice(src, 0, 0, 1, 2);
  Array zeroed = new_array(ROWCL_F32, SHAPE(3)), wrapped = new_array(ROWCL_F32, SHAPE(3));
  rowcl_row_options zero = row_options(ROWCL_OP_COPY, 2, ROWCL_NEGATIVE_ZERO),
                    wrap = row_options(ROWCL_OP_COPY, 1, ROWCL_NEGATIVE_WRAP);
  rowcl_groups *groups;
  OK(rowcl_groups_create(ctx, arg(&ids), -1, ROWCL_NEGATIVE_SKIP, &groups));
  REFUSED(INDEX, "index[0] is 2", rowcl_gather_groups(ctx, arg(&two), groups, arg(&zeroed), &zero));
  REFUSED(INDEX, "index[1] is -1", rowcl_gather_groups(ctx, arg(&src), groups, arg(&zeroed), NULL));
  OK(rowcl_gather_groups(ctx, arg(&src), groups, arg(&zeroed), &zero));
  OK(rowcl_gather_groups(ctx, arg(&src), groups, arg(&wrapped), &wrap));
  rowcl_groups_destroy(groups);
  EXPECT(zeroed, 8, 0, 2);
  EXPECT(wrapped, 4, 4, 1);
}
