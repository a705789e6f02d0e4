#include "arrays.h"

static Shape any_shape(void) {
  if (style != ANY_STYLE) return SHAPE(5, 75);
  Shape shape = {one_in(20) ? ROWCL_MAX_RANK : random_below(5), {0}};
  EACH (axis, shape.rank) {
    bool last = axis + 1 == shape.rank;
    shape.extents[axis] = shape.rank > 4 ? 1 + random_below(3)
                                         : any_extent(last    ? 300
                                                      : brief ? 3
                                                              : 8);
  }
  return shape;
}

// Now and then with axes left out or of one element, so that it broadcasts to `shape`.
static Shape narrowed(Shape shape) {
  if (style != ANY_STYLE || !one_in(3)) return shape;
  Shape narrow = {random_below(shape.rank + 1), {0}};
  EACH (axis, narrow.rank)
    narrow.extents[axis] = one_in(3) ? 1 : shape.extents[axis + shape.rank - narrow.rank];
  return narrow;
}

static Array any_mask(Shape shape, bool by_row) {
  if (by_row && shape.rank) shape.extents[shape.rank - 1] = 1;
  double chances[] = {0.5, 0.5, 0.5, 0.02, 0.98, 0, 1};
  return new_mask(narrowed(shape), chances[style == ANY_STYLE ? random_below(COUNT(chances)) : 0]);
}

static void check_where(Array cond, Array a, Array b, Array out) {
  OK(rowcl_where(ctx, arg(&cond), arg(&a), arg(&b), arg(&out)));
  Shape shape = shape_of(out);
  cond = stretched(cond, shape), a = stretched(a, shape), b = stretched(b, shape);
  EACH (i, count_of(out)) expect_bits(out, i, bits_of(get(cond, i) ? a : b, i));
  settle();
}

static void check_assign(Array dst, Array cond, Array src) {
  OK(rowcl_assign_where(ctx, arg(&dst), arg(&cond), arg(&src)));
  cond = stretched(cond, shape_of(dst)), src = stretched(src, shape_of(dst));
  EACH (i, count_of(dst))
    if (get(cond, i)) expect_bits(dst, i, bits_of(src, i));
  settle();
}

static int64_t selected_by(Array mask, Shape shape) {
  int64_t count = 0;
  mask = stretched(mask, shape);
  EACH (i, count_of(mask)) count += get(mask, i) != 0;
  return count;
}

static void check_scatter(Array dst, Array mask, Array src) {
  OK(rowcl_masked_scatter(ctx, arg(&dst), arg(&mask), arg(&src)));
  mask = stretched(mask, shape_of(dst));
  int64_t next = 0;
  EACH (i, count_of(dst))
    if (get(mask, i)) expect_bits(dst, i, bits_of(src, next++));
  settle();
}

static void check_select(Array x, Array mask, Array out) {
  Array count = new_array(any_index_type(), SCALAR);
  OK(rowcl_masked_select(ctx, arg(&x), arg(&mask), arg(&out), arg(&count)));
  mask = stretched(mask, shape_of(x));
  int64_t next = 0;
  EACH (i, count_of(x))
    if (get(mask, i)) expect_bits(out, next++, bits_of(x, i));
  expect(count, 0, next);
  settle();
}

static void check_flatnonzero(Array mask, uint32_t dtype) {
  Array out = new_array(dtype, SHAPE(selected_by(mask, shape_of(mask)) + random_below(3)));
  OK(rowcl_flatnonzero(ctx, arg(&mask), arg(&out), NULL));
  int64_t next = 0;
  EACH (i, count_of(mask))
    if (get(mask, i)) expect(out, next++, i);
  settle();
}

static void check_compaction(uint32_t dtype, Shape shape, bool by_row) {
  Array mask = any_mask(shape, by_row);
  int64_t needed = selected_by(mask, shape);
  Shape source = one_in(3) ? SHAPE(3, needed / 3 + 1) : SHAPE(needed);
  check_scatter(new_array(dtype, shape), mask, new_array(dtype, source));
  mask = any_mask(shape, by_row), source = SHAPE(selected_by(mask, shape) / 3 + 1, 3);
  check_scatter(
      new_array(dtype, shape), mask,
      stretched(new_array(dtype, one_in(2) ? SHAPE(3) : SHAPE(source.extents[0], 1)), source));
  mask = any_mask(shape, by_row);
  Array out = new_array(dtype, SHAPE(selected_by(mask, shape) + random_below(3)));
  check_select(stretched(new_array(dtype, narrowed(shape)), shape), mask, out);
}

TEST(where_and_assign_where_match_the_oracle) {
  EACH_CASE (dtype, MOVED_TYPES, 60) {
    EACH (by_row, 2) {
      Shape shape = any_shape();
      Array cond = any_mask(shape, by_row), a = new_array(dtype, narrowed(shape));
      Array b = new_array(dtype, narrowed(shape));
      check_where(cond, a, b, new_array(dtype, shape));
      cond = any_mask(shape, by_row), a = new_array(dtype, narrowed(shape));
      check_assign(new_array(dtype, shape), cond, a);
    }
  }
}

// A GPU has kernels of its own for rows of whole, aligned 16-byte pieces.
TEST(where_is_right_on_dense_aligned_arrays) {
  EACH_CASE (dtype, MOVED_TYPES, 1)
    EACH (i, brief ? 2 : 4) {
      Shape shape = SHAPE(i < 2 ? 3 : 347, 48);
      check_where(any_mask(shape, i % 2), new_array(dtype, shape), new_array(dtype, shape),
                  new_array(dtype, shape));
    }
}

TEST(masked_scatter_and_select_match_the_oracle) {
  EACH_CASE (dtype, MOVED_TYPES, 60)
    EACH (by_row, 2) check_compaction(dtype, any_shape(), by_row);
}

TEST(flatnonzero_matches_the_oracle) {
  const uint32_t types[] = {ROWCL_I32, ROWCL_I64, 0};
  EACH_CASE (dtype, types, 60) {
    Shape shape = any_shape();
    check_flatnonzero(stretched(any_mask(shape, one_in(4)), shape), dtype);
  }
}

TEST(masks_are_right_around_every_tile_size) {
  EACH_EDGE (size, brief ? 512 : 65536) {
    note("size %d", (int)size);
    Shape shapes[] = {SHAPE(size), SHAPE(size, 2), SHAPE(2, size)};
    EACH (i, brief ? 2 : 3) {
      Array cond = any_mask(shapes[i], i > 0), a = new_array(ROWCL_F32, shapes[i]);
      Array b = new_array(ROWCL_F32, shapes[i]);
      check_where(cond, a, b, new_array(ROWCL_F32, shapes[i]));
      check_compaction(ROWCL_F32, shapes[i], i > 0);
    }
    check_flatnonzero(new_mask(SHAPE(size), 0.5), ROWCL_I64);
  }
}

TEST(overlapping_inputs_are_read_first) {
  const uint32_t bytes[] = {ROWCL_U8, 0};
  EACH_CASE (dtype, bytes, 150) {
    EACH (operation, 4) {
      Array whole = new_numbers(dtype, SHAPE(12, 90), 0, 1), windows[4];
      EACH (i, 4) {
        Array rows = one_in(4) ? slice(whole, 0, 9, -1, 8) : slice(whole, 0, random_below(2), 1, 8);
        windows[i] = slice(rows, 1, (int[]){0, 0, 1, 45}[random_below(4)], 1, 45);
      }
      Array row = slice(whole, 0, random_below(12), 1, 1), list = row;
      list.view.rank = 1, list.view.shape[0] = 90, list.view.strides[0] = row.view.strides[1];
      Array few[] = {slice(windows[0], 0, 0, 1, 2), slice(windows[1], 0, 0, 1, 2)};
      if (operation == 0) check_where(windows[0], windows[1], windows[2], windows[3]);
      if (operation == 1) check_assign(windows[0], slice(windows[1], 1, 0, 1, 1), windows[2]);
      if (operation == 2) check_scatter(windows[0], windows[1], windows[2]);
      if (operation == 3) check_select(few[0], few[1], list);
    }
  }
}

TEST(where_moves_bits_and_does_no_arithmetic) {
  Array cond = VALUES(ROWCL_BOOL, 1, 0, 1), out = new_array(ROWCL_F32, SHAPE(3));
  Array a = VALUES(ROWCL_F32, 1, INFINITY, -0.0), b = VALUES(ROWCL_F32, NAN, 2, 5);
  OK(rowcl_where(ctx, arg(&cond), arg(&a), arg(&b), arg(&out)));
  EXPECT(out, 1, 2, -0.0);
}

TEST(masked_scatter_needs_a_source_element_for_every_broadcast_place) {
  Array dst = new_numbers(ROWCL_F32, SHAPE(2, 3), 0, 0), mask = VALUES(ROWCL_BOOL, 1, 0, 1);
  Array three = VALUES(ROWCL_F32, 1, 2, 3), four = VALUES(ROWCL_F32, 1, 2, 3, 4);
  REFUSED(VALUE, "selects 4 elements, and src has only 3",
          rowcl_masked_scatter(ctx, arg(&dst), arg(&mask), arg(&three)));
  EXPECT(dst, 0, 0, 0, 0, 0, 0);
  OK(rowcl_masked_scatter(ctx, arg(&dst), arg(&mask), arg(&four)));
  EXPECT(dst, 1, 0, 2, 3, 0, 4);
}

TEST(masked_scatter_consumes_its_source_and_assign_where_lines_up_with_it) {
  Array scattered = VALUES(ROWCL_F32, 0, 0, 0, 0), assigned = VALUES(ROWCL_F32, 0, 0, 0, 0);
  Array mask = VALUES(ROWCL_BOOL, 0, 1, 0, 1), y = VALUES(ROWCL_F32, 10, 20, 30, 40);
  OK(rowcl_masked_scatter(ctx, arg(&scattered), arg(&mask), arg(&y)));
  OK(rowcl_assign_where(ctx, arg(&assigned), arg(&mask), arg(&y)));
  EXPECT(scattered, 0, 10, 0, 20);
  EXPECT(assigned, 0, 20, 0, 40);
}

TEST(too_small_a_capacity_gives_the_size_needed_and_writes_nothing_else) {
  EACH (round, brief ? 2 : 8) {
    Array x = new_array(ROWCL_F32, SHAPE(3, 50)), mask = new_mask(SHAPE(3, round % 2 ? 1 : 50), 1);
    Array out = new_array(ROWCL_F32, SHAPE(149)), count = new_array(any_index_type(), SCALAR);
    Array positions = new_array(ROWCL_I64, SHAPE(2)), alone = new_array(ROWCL_I64, SHAPE(1));
    REFUSED(CAPACITY, "selects 150 elements, and out has room for 149",
            rowcl_masked_select(ctx, arg(&x), arg(&mask), arg(&out), arg(&count)));
    REFUSED(CAPACITY, "room for 2", rowcl_flatnonzero(ctx, arg(&mask), arg(&positions), NULL));
    OK(rowcl_masked_select(ctx, arg(&x), arg(&mask), NULL, arg(&alone)));
    EXPECT(count, 150);
    EXPECT(alone, 150);
    settle();
  }
}

TEST(a_flat_mask_for_rows_is_told_its_right_shape) {
  Array x = new_array(ROWCL_F32, SHAPE(4, 3)), cond = new_mask(SHAPE(4), 0.5);
  REFUSED(VALUE, "a mask of rows has shape (4, 1)",
          rowcl_assign_where(ctx, arg(&x), arg(&cond), arg(&x)));
}
