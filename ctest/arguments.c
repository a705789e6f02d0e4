// Bad arguments are refused by name. settle() shows that nothing was written.

#include "arrays.h"

// Every entry point that takes arrays, with valid ones but for `replacement` in place number
// `slot`. Gives -1 past a function's last slot.
static rowcl_status call_with(int function, int slot, const rowcl_array *replacement) {
  Array x = new_numbers(ROWCL_F32, SHAPE(2), 1, 2), out = new_array(ROWCL_F32, SHAPE(2));
  Array mask = new_mask(SHAPE(2), 1), index = VALUES(ROWCL_I64, 0, 1),
        draws = new_array(ROWCL_I64, SHAPE(2));
  const Array *valid[][4] = {{&mask, &x, &x, &out},
                             {&out, &mask, &x},
                             {&out, &mask, &x},
                             {&x, &mask},
                             {&mask},
                             {&x, &index, &out},
                             {&out, &index, &x},
                             {&out, &x},
                             {&draws},
                             {&draws},
                             {&x, &index, &index, &out},
                             {&x, &index, &index, &out},
                             {&x, &out},
                             {&x, &out},
                             {&draws},
                             {&index},
                             {&x}};
  if (function >= COUNT(valid) || slot >= 4 || !valid[function][slot]) return -1;
  const rowcl_array *a[4];
  EACH (i, 4) a[i] = i == slot ? replacement : valid[function][i] ? arg(valid[function][i]) : NULL;
  rowcl_row_plan *plan;
  rowcl_sampler *sampler;
  switch (function) {
    case 0:
      return rowcl_where(ctx, a[0], a[1], a[2], a[3]);
    case 1:
      return rowcl_assign_where(ctx, a[0], a[1], a[2]);
    case 2:
      return rowcl_masked_scatter(ctx, a[0], a[1], a[2]);
    case 3:
      return rowcl_masked_select(ctx, a[0], a[1], arg(&out), NULL);
    case 4:
      return rowcl_flatnonzero(ctx, a[0], arg(&draws), NULL);
    case 5:
      return rowcl_gather_rows(ctx, a[0], a[1], a[2], NULL);
    case 6:
      return rowcl_scatter_rows(ctx, a[0], a[1], a[2], NULL);
    case 7:
      return rowcl_copy_rows(ctx, a[0], a[1], NULL);
    case 8:
      return rowcl_choice(ctx, 2, 1, arg(&x), a[0], NULL);
    case 9:
      return rowcl_permutation(ctx, 2, a[0], NULL);
    case 10:
      return rowcl_span_reduce(ctx, a[0], a[1], a[2], NULL, a[3], NULL, NULL);
    case 11:
      return rowcl_span_reduce_grad(ctx, a[0], NULL, a[1], a[2], a[3], NULL);
    case 12:
      return rowcl_all_spans(ctx, a[0], 1, NULL, NULL, a[1], NULL);
    case 13:
      return rowcl_all_spans_grad(ctx, a[0], NULL, 1, NULL, a[1], NULL);
    case 14:
      return rowcl_span_bounds(ctx, 2, 1, 1, a[0], arg(&index));
    case 15:
      return rowcl_row_plan_create(ctx, a[0], (int64_t[]){2}, 1, 0, &plan);
    default:
      return rowcl_sampler_create(ctx, a[0], &sampler);
  }
}

static void refused_everywhere(rowcl_status status, const char *text, const rowcl_array *bad) {
  EACH (function, 17) {
    rowcl_status got;
    for (int slot = 0; (got = call_with(function, slot, bad)) != -1; slot++) {
      note("function %d, slot %d", (int)function, slot);
      check_status(__FILE__, __LINE__, got, status, text);
    }
    settle();
  }
}

TEST(a_broken_view_is_refused_in_every_place) {
  static int64_t memory[4];
  rowcl_buffer *buffer, *foreign;
  rowcl_context *other = new_asynchronous_context();
  OK(rowcl_buffer_create(ctx, 16, &buffer));
  OK(rowcl_buffer_create(other, 16, &foreign));
  rowcl_array good = rowcl_vector(memory, ROWCL_I64, 2), bad;
#define BROKEN(kind, text, change) \
  bad = good, change, refused_everywhere(ROWCL_ERROR_##kind, text, &bad)
  refused_everywhere(ROWCL_ERROR_VALUE, "is NULL", NULL);
  BROKEN(TYPE, "dtype is 0", bad.dtype = 0);
  BROKEN(TYPE, "dtype is 16", bad.dtype = 16);
  BROKEN(VALUE, "rank is 9; the limit is 8", bad.rank = 9);
  BROKEN(VALUE, "reserved", bad.reserved[1] = 1);
  BROKEN(VALUE, "negative extent", bad.shape[0] = -1);
  BROKEN(VALUE, "2^56", bad.shape[0] = INT64_MAX);
  BROKEN(VALUE, "2^56",
         bad = rowcl_matrix(memory, ROWCL_I64, INT64_C(1) << 32, INT64_C(1) << 32, 0));
  BROKEN(VALUE, "2^56", bad.strides[0] = INT64_MIN);
  BROKEN(VALUE, "both NULL", bad.host = NULL);
  BROKEN(VALUE, "both host and buffer", bad.buffer = buffer);
  BROKEN(VALUE, "not aligned", bad.byte_offset = 1);
  BROKEN(VALUE, "address space", bad.byte_offset = INT64_MIN);
  BROKEN(VALUE, "bytes 8 to 24 of a buffer of 16", bad = rowcl_in_buffer(good, buffer, 8));
  BROKEN(VALUE, "of a buffer of 16", bad = rowcl_in_buffer(good, buffer, -8));
  BROKEN(VALUE, "another context", bad = rowcl_in_buffer(good, foreign, 0));
  rowcl_buffer_destroy(buffer), rowcl_buffer_destroy(foreign), rowcl_context_destroy(other);
}

TEST(a_null_handle_or_result_is_refused) {
  Array x = VALUES(ROWCL_I64, 0);
  char text[8];
  REFUSED(VALUE, "ctx is NULL", rowcl_copy_rows(NULL, arg(&x), arg(&x), NULL));
  REFUSED(VALUE, "ctx is NULL", rowcl_context_sync(NULL));
  REFUSED(VALUE, "ctx is NULL", rowcl_context_create(NULL, NULL));
  REFUSED(VALUE, "ctx is NULL", rowcl_context_last_error(NULL, text, sizeof text));
  REFUSED(VALUE, "plan is NULL", rowcl_row_plan_gather(NULL, arg(&x), 1, arg(&x), NULL));
  REFUSED(VALUE, "sampler is NULL", rowcl_sampler_draw(NULL, arg(&x), NULL));
  REFUSED(VALUE, "buffer is NULL", rowcl_buffer_read(NULL, 0, text, 1));
  REFUSED(VALUE, "buffer is NULL", rowcl_buffer_create(ctx, 1, NULL));
  REFUSED(VALUE, "count is NULL", rowcl_device_count(NULL));
  REFUSED(VALUE, "count is NULL", rowcl_span_count(1, 1, 1, NULL));
  REFUSED(VALUE, "info is NULL", rowcl_device_get_info(0, NULL, sizeof device));
  REFUSED(VALUE, "options is NULL", rowcl_row_options_init(NULL, sizeof(rowcl_row_options)));
  rowcl_context_destroy(NULL), rowcl_buffer_destroy(NULL), rowcl_row_plan_destroy(NULL),
      rowcl_sampler_destroy(NULL);
}

TEST(options_may_be_longer_than_known_if_the_rest_is_zero) {
  struct {
    rowcl_row_options known;
    uint64_t later;
  } options = {.later = 1};
  Array dst = VALUES(ROWCL_F32, 1), src = VALUES(ROWCL_F32, 2);
  OK(rowcl_row_options_init(&options.known, sizeof options));
  CHECK(options.known.struct_size == sizeof options && options.later == 0);
  OK(rowcl_copy_rows(ctx, arg(&dst), arg(&src), &options.known));
  EXPECT(dst, 2);
  options.later = 1;
  REFUSED(VALUE, "fields past the 32 bytes",
          rowcl_copy_rows(ctx, arg(&src), arg(&dst), &options.known));
  uint32_t impossible[] = {0, 4, 23, UINT32_MAX};
  EACH (i, COUNT(impossible)) {
    options.known.struct_size = impossible[i];
    REFUSED(VALUE, "no release uses", rowcl_copy_rows(ctx, arg(&src), arg(&dst), &options.known));
    REFUSED(VALUE, "no release uses", rowcl_row_options_init(&options.known, impossible[i]));
  }
}

TEST(options_of_the_first_release_end_where_they_did) {
  rowcl_row_options options = {.axis = 99};
  Array x = VALUES(ROWCL_F32, 1, 2), index = VALUES(ROWCL_I32, 1),
        out = new_array(ROWCL_F32, SHAPE(1));
  OK(rowcl_row_options_init(&options, 24));
  OK(rowcl_gather_rows(ctx, arg(&x), arg(&index), arg(&out), &options));
  CHECK(options.axis == 99 && options.alpha == 1);
  EXPECT(out, 2);
}

TEST(unknown_and_unsuitable_options_are_refused) {
  Array x = VALUES(ROWCL_I32, 1, 2), out = new_array(ROWCL_I32, SHAPE(2)),
        index = VALUES(ROWCL_I32, 1, 0);
#define GATHER(op, alpha, negative)                       \
  rowcl_gather_rows(ctx, arg(&x), arg(&index), arg(&out), \
                    (rowcl_row_options[]){row_options(op, alpha, negative)})
#define ALL_SPANS(op, layout, least)                      \
  rowcl_all_spans(ctx, arg(&x), 1, NULL, NULL, arg(&out), \
                  (rowcl_all_spans_options[]){all_spans_options(op, layout, least)})
  REFUSED(VALUE, "op is 14, which is not an op", GATHER(14, 1, 0));
  REFUSED(VALUE, "op is max", GATHER(ROWCL_OP_MAX, 1, 0));
  REFUSED(VALUE, "negative is 4", GATHER(ROWCL_OP_COPY, 1, 4));
  REFUSED(VALUE, "needs alpha = 1", GATHER(ROWCL_OP_MUL, 2, 0));
  REFUSED(VALUE, "alpha is 0.5", GATHER(ROWCL_OP_ADD, 0.5, 0));
  REFUSED(VALUE, "layout is 2", ALL_SPANS(ROWCL_OP_SUM, 2, 1));
  REFUSED(VALUE, "min_width is 0", ALL_SPANS(ROWCL_OP_SUM, 0, 0));
  REFUSED(VALUE, "max_width is 1", ALL_SPANS(ROWCL_OP_SUM, 0, 2));
  REFUSED(TYPE, "i32, and its mean needs floats", ALL_SPANS(ROWCL_OP_MEAN, 0, 1));
  REFUSED(VALUE, "replace is 2", rowcl_choice(ctx, 5, 2, NULL, arg(&out), NULL));
  REFUSED(VALUE, "n is -1", rowcl_choice(ctx, -1, 1, NULL, arg(&out), NULL));
}

TEST(outputs_that_overlap_are_refused) {
  Array one = new_array(ROWCL_I64, SHAPE(1)), folded = stretched(one, SHAPE(3)),
        out = new_array(ROWCL_I64, SHAPE(3));
  REFUSED(VALUE, "some of its elements overlap", rowcl_permutation(ctx, 3, arg(&folded), NULL));
  REFUSED(VALUE, "overlap each other", rowcl_span_bounds(ctx, 3, 1, 1, arg(&out), arg(&out)));
}

TEST(sizes_past_the_device_are_refused_with_the_limit) {
  rowcl_buffer *buffer;
  char byte = 0;
  REFUSED(MEMORY, "largest allocation",
          rowcl_buffer_create(ctx, device.max_allocation_bytes + 1, &buffer));
  REFUSED(VALUE, "size_bytes is -1", rowcl_buffer_create(ctx, -1, &buffer));
  OK(rowcl_buffer_create(ctx, 0, &buffer));
  REFUSED(VALUE, "do not lie within", rowcl_buffer_write(buffer, 0, &byte, 1));
  REFUSED(VALUE, "do not lie within", rowcl_buffer_read(buffer, INT64_MAX, &byte, 1));
  rowcl_buffer_destroy(buffer);
}

TEST(a_bad_index_that_is_repeated_past_any_count_of_groups_is_found) {
  int64_t count = INT64_C(1) << 42, bad = 7;
  rowcl_array index = rowcl_vector(&bad, ROWCL_I64, count);
  rowcl_array src = rowcl_matrix(NULL, ROWCL_F32, 3, 0, 0),
              out = rowcl_matrix(NULL, ROWCL_F32, count, 0, 0);
  index.strides[0] = 0;
  REFUSED(INDEX, "index[0] is 7", rowcl_gather_rows(ctx, &src, &index, &out, NULL));
}

TEST(a_plan_names_the_matrices_that_overlap) {
  Array pairs = new_values(ROWCL_I32, SHAPE(1, 2), (double[]){0, 0}),
        x = new_array(ROWCL_F32, SHAPE(2));
  Array other = new_array(ROWCL_F32, SHAPE(2)), src = new_array(ROWCL_F32, SHAPE(1));
  rowcl_row_plan *plan;
  OK(rowcl_row_plan_create(ctx, arg(&pairs), (int64_t[]){2, 2, 2}, 3, 0, &plan));
  REFUSED(VALUE, "matrices 0 and 2 of dsts overlap",
          rowcl_row_plan_scatter(plan, (rowcl_array[]){*arg(&x), *arg(&other), *arg(&x)}, 3,
                                 arg(&src), NULL));
  rowcl_row_plan_destroy(plan);
}

TEST(devices_are_found_by_index_or_name) {
  int32_t count, index;
  rowcl_device_info info;
  OK(rowcl_device_count(&count));
  OK(rowcl_device_find(device.name, &index));
  OK(rowcl_device_get_info(index, &info, sizeof info));
  CHECK(index < count && !strcmp(info.name, device.name));
  REFUSED(NO_DEVICE, device.name, rowcl_device_find("no such device", &index));
  REFUSED(NO_DEVICE, "there is no device", rowcl_device_get_info(count, &info, sizeof info));
  CHECK(!strcmp(rowcl_version(), ROWCL_VERSION));
}
