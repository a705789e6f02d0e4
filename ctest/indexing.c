// Any axis and indexes of any rank, take_along_axis, put_along_axis and compress.
#include "arrays.h"

// The arrays of these tests are (before, an axis, after), and this is an element's number.
static int64_t at(Array array, int64_t before, int64_t middle, int64_t after) {
  int64_t last = array.view.shape[array.view.rank - 1];
  return (before * (count_of(array) / array.view.shape[0] / last) + middle) * last + after;
}

static int64_t wrapped(Array index, int64_t i, int64_t height) {
  return (int64_t)get(index, i) + (get(index, i) < 0 ? height : 0);
}

#define EACH_PLACE(a, b, c, array)                    \
  EACH (a, count_of(array) ? array.view.shape[0] : 0) \
    EACH (c, array.view.shape[array.view.rank - 1])   \
      EACH (b, count_of(array) / array.view.shape[0] / array.view.shape[array.view.rank - 1])

TEST(rows_move_along_a_middle_axis_by_an_index_of_two) {
  EACH_CASE (dtype, ((uint32_t[]){ROWCL_F32, ROWCL_C128, 0}), 30) {
    int64_t before = any_extent(3), height = 1 + any_extent(9), after = any_extent(brief ? 5 : 20);
    Array table = new_array(dtype, SHAPE(before, height, after)),
          dst = new_array(dtype, shape_of(table));
    Array index =
        new_numbers(any_index_type(), SHAPE(any_extent(3), any_extent(4)), -height, height - 1);
    Shape shape = SHAPE(before, index.view.shape[0], index.view.shape[1], after);
    Array out = new_array(dtype, shape), src = new_array(dtype, shape);
    rowcl_row_options options = row_options(ROWCL_OP_COPY, 1, ROWCL_NEGATIVE_WRAP);
    options.axis = one_in(2) ? 1 : -2;
    OK(rowcl_gather_rows(ctx, arg(&table), arg(&index), arg(&out), &options));
    OK(rowcl_scatter_rows(ctx, arg(&dst), arg(&index), arg(&src), &options));
    EACH_PLACE (a, b, c, out) {
      int64_t named = at(table, a, wrapped(index, b, height), c);
      expect_bits(out, at(out, a, b, c), bits_of(table, named));
      expect_bits(dst, named, bits_of(src, at(out, a, b, c)));
    }
  }
}

TEST(elements_move_along_an_axis) {
  EACH_CASE (dtype, MOVED_TYPES, 8) {
    int64_t before = any_extent(3), height = 1 + any_extent(9), after = any_extent(brief ? 2 : 40);
    Shape shape = SHAPE(before, any_extent(round_ % 2 ? 5 : 35), after);
    Array x = new_array(dtype, SHAPE(before, height, after)), dst = new_array(dtype, shape_of(x));
    Array index =
        new_numbers(any_index_type(), SHAPE(one_in(2) ? 1 : before, shape.extents[1], after),
                    -height, height - 1);
    Array out = new_array(dtype, shape), src = new_array(dtype, shape);
    OK(rowcl_take_along_axis(ctx, arg(&x), arg(&index), 1, arg(&out)));
    OK(rowcl_put_along_axis(ctx, arg(&dst), arg(&index), arg(&src), -2, ROWCL_OP_COPY));
    EACH_PLACE (a, b, c, out) {
      int64_t i = at(out, a, b, c),
              named = at(x, a, wrapped(stretched(index, shape), i, height), c);
      expect_bits(out, i, bits_of(x, named));
      expect_bits(dst, named, bits_of(src, i));
    }
  }
}

TEST(duplicates_along_an_axis_add_up) {
  Array dst = new_values(ROWCL_F32, SHAPE(2, 2), (double[]){1, 2, 3, 4});
  Array index = new_values(ROWCL_I32, SHAPE(2, 3), (double[]){0, 0, 1, -1, 1, 1}),
        src = VALUES(ROWCL_F32, 10, 20, 40);
  OK(rowcl_put_along_axis(ctx, arg(&dst), arg(&index), arg(&src), 1, ROWCL_OP_SUM));
  EXPECT(dst, 31, 42, 3, 74);
}

TEST(many_duplicates_along_any_axis_are_reduced_as_scattered_rows_are) {
  EACH_CASE (dtype, NUMBER_TYPES, brief ? 0 : 6) {
    int64_t lines = 1 + any_extent(40), count = 1 + any_extent(200), height = 1 + random_below(5);
    uint32_t op = (uint32_t[]){ROWCL_OP_ADD, ROWCL_OP_MAX, ROWCL_OP_MEAN}[round_ % 3];
    if (!tries(dtype, op)) continue;
    Array src = new_numbers(dtype, SHAPE(count, lines), 0, 9),
          index = new_numbers(any_index_type(), SHAPE(count), -height, height - 1),
          along = new_array(ROWCL_I64, SHAPE(count, lines)),
          put = new_numbers(dtype, SHAPE(height, lines), 1, 1),
          rows = new_numbers(dtype, SHAPE(height, lines), 1, 1);
    EACH (i, count * lines)
      set(along, i, get(index, i / lines)), set(src, i, get(src, i) / (is_float(dtype) ? 7 : 1));
    rowcl_row_options options = row_options(op, 1, ROWCL_NEGATIVE_WRAP);
    OK(rowcl_put_along_axis(ctx, arg(&put), arg(&along), arg(&src), 0, op));
    OK(rowcl_scatter_rows(ctx, arg(&rows), arg(&index), arg(&src), &options));
    EACH (i, count_of(put))
      expect_bits(rows, i, result_bits(rows, i)), expect_bits(put, i, result_bits(rows, i));
  }
}

TEST(a_bad_index_along_an_axis_is_named_and_nothing_is_written) {
  Array x = new_numbers(ROWCL_F32, SHAPE(2, 3), 0, 9), out = new_array(ROWCL_F32, SHAPE(2, 1));
  Array index = new_values(ROWCL_I64, SHAPE(2, 1), (double[]){0, 4}), flat = VALUES(ROWCL_I64, 0);
  REFUSED(INDEX, "index[1, 0] is 4",
          rowcl_take_along_axis(ctx, arg(&x), arg(&index), 1, arg(&out)));
  EACH (op, 2)
    REFUSED(INDEX, "index[1, 0] is 4",
            rowcl_put_along_axis(ctx, arg(&x), arg(&index), arg(&out), 1, op));
  REFUSED(VALUE, "axis is 2", rowcl_take_along_axis(ctx, arg(&x), arg(&index), 2, arg(&out)));
  REFUSED(VALUE, "one rank", rowcl_take_along_axis(ctx, arg(&x), arg(&flat), 1, arg(&out)));
}

TEST(compress_packs_slices_and_leaves_the_spare_room_alone) {
  EACH_CASE (dtype, ((uint32_t[]){ROWCL_F32, ROWCL_I16, 0}), 20) {
    int64_t before = 1 + any_extent(2), height = any_extent(brief ? 9 : 90),
            after = 1 + any_extent(9), kept = 0;
    Array x = new_array(dtype, SHAPE(before, height, after)), mask = new_mask(SHAPE(height), 0.5);
    Array out = new_array(dtype, shape_of(x)), count = new_array(any_index_type(), SCALAR);
    OK(rowcl_compress(ctx, arg(&mask), arg(&x), 1, arg(&out), arg(&count)));
    EACH (b, height) {
      if (get(mask, b) == 0) continue;
      EACH (i, before * after)
        expect_bits(out, at(x, i / after, kept, i % after),
                    bits_of(x, at(x, i / after, b, i % after)));
      kept++;
    }
    expect(count, 0, kept);
    Array tight = slice(out, 1, 0, 1, kept - 1);
    if (kept)
      REFUSED(CAPACITY, "room for", rowcl_compress(ctx, arg(&mask), arg(&x), 1, arg(&tight), NULL));
  }
}
