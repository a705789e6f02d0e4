#include "arrays.h"

#include <inttypes.h>

enum { GUARD_BYTES = 128 };

struct Block {
  uint8_t *before, *expected, *actual;
  int64_t size;
  rowcl_buffer *buffer;
  bool sent, fetched;
  rowcl_array first_view;
  Block *next;
};

enum Style style = ANY_STYLE;
enum Home home = ANY_HOME;
static Block *blocks;

bool start_case(const uint32_t *types, uint32_t dtype, int round, int rounds) {
  settle();
  bool offers_f32 = false;
  for (; *types; types++) offers_f32 |= *types == ROWCL_F32;
  if (brief) rounds = MIN(rounds, dtype == ROWCL_F32 ? 3 : 2);
  bool runs = round < rounds && (!f32_only || !offers_f32 || dtype == ROWCL_F32);
  style = runs ? (enum Style)MIN(round, ANY_STYLE) : ANY_STYLE;
  note("%s, round %d", name_of(dtype), round);
  return runs;
}

bool tries(uint32_t dtype, uint32_t op) {
  bool shares_a_variant = op == ROWCL_OP_MUL || op == ROWCL_OP_MIN || op == ROWCL_OP_MEAN;
  if (brief && dtype != ROWCL_F32 && shares_a_variant) return false;
  return is_computable(dtype) && (op != ROWCL_OP_MEAN || is_float(dtype));
}

int64_t any_extent(int64_t most) {
  if (style != ANY_STYLE) return most;
  if (one_in(30)) return 0;
  return 1 + random_below(one_in(3) ? MIN(most, 4) : most);
}

uint32_t any_index_type(void) { return one_in(2) ? ROWCL_I32 : ROWCL_I64; }

// Gives the number of elements from the view's lowest to its highest, and then some.
static int64_t lay_out(rowcl_array *view) {
  bool any = style == ANY_STYLE && !one_in(4);
  int order[ROWCL_MAX_RANK];
  EACH (i, view->rank) order[i] = view->rank - 1 - i;
  for (int i = any && one_in(3) ? (int)view->rank - 1 : 0; i > 0; i--) {
    int j = random_below(i + 1), axis = order[i];
    order[i] = order[j], order[j] = axis;
  }
  int64_t step = style == STRIDED || (any && one_in(6)) ? 2 : 1;
  EACH (i, view->rank) {
    int64_t extent = MAX(view->shape[order[i]], 1);
    bool reversed = any && one_in(6);
    view->strides[order[i]] = reversed ? -step : step;
    if (reversed) view->byte_offset += (extent - 1) * step * size_of(view->dtype);
    step = step * extent + (any && one_in(2) ? random_below(6) : 0);
  }
  return step;
}

Array new_array(uint32_t dtype, Shape shape) {
  rowcl_array view = {.dtype = dtype, .rank = shape.rank, .byte_offset = GUARD_BYTES};
  memcpy(view.shape, shape.extents, sizeof view.shape);
  int alignment = size_of(dtype) / (dtype >= ROWCL_C64 ? 2 : 1);
  if (style == ANY_STYLE && one_in(2)) view.byte_offset += alignment * random_below(64 / alignment);
  Block *block = calloc(1, sizeof *block);
  block->size = (lay_out(&view) * size_of(dtype) / 64 + 2) * 64 + 2 * GUARD_BYTES;
  block->before = malloc(block->size);
  block->expected = malloc(block->size);
  block->actual = aligned_alloc(64, block->size);
  EACH (i, block->size / 8) ((uint64_t *)block->before)[i] = random_bits();
  block->next = blocks;
  blocks = block;
  // Copying a host array to the device would close its gaps, and the brief run has no other round.
  if (home == ON_DEVICE || (home == ANY_HOME && (one_in(2) || (brief && style == STRIDED))))
    OK(rowcl_buffer_create(ctx, block->size, &block->buffer));
  view.buffer = block->buffer;
  view.host = block->buffer ? NULL : block->actual;
  block->first_view = view;
  return (Array){view, block};
}

Array new_numbers(uint32_t dtype, Shape shape, int64_t low, int64_t high) {
  Array array = new_array(dtype, shape);
  EACH (i, count_of(array)) set(array, i, low + random_below(high - low + 1));
  return array;
}

Array new_ragged(uint32_t dtype, Shape shape) {
  Array array = new_array(dtype, shape);
  EACH (i, count_of(array))
    set(array, i, is_float(dtype) ? random_below(2000) / 999.0 - 1 : random_below(99));
  return array;
}

Array new_values(uint32_t dtype, Shape shape, const double *values) {
  Array array = new_array(dtype, shape);
  EACH (i, count_of(array)) set(array, i, values[i]);
  return array;
}

Array new_mask(Shape shape, double chance) {
  Array mask = new_array(ROWCL_BOOL + random_below(3), shape);
  EACH (i, count_of(mask))
    set(mask, i, random_below(1000) < 1000 * chance ? 1 + random_below(255) : 0);
  return mask;
}

Array slice(Array array, int axis, int64_t first, int64_t step, int64_t count) {
  array.view.byte_offset += first * array.view.strides[axis] * size_of(array.view.dtype);
  array.view.strides[axis] *= step;
  array.view.shape[axis] = count;
  return array;
}

Array stretched(Array array, Shape shape) {
  Array wide = array;
  wide.view.rank = shape.rank;
  EACH (axis, shape.rank) {
    int64_t own = axis - (shape.rank - array.view.rank);
    wide.view.shape[axis] = shape.extents[axis];
    wide.view.strides[axis] = own < 0 || array.view.shape[own] == 1 ? 0 : array.view.strides[own];
  }
  return wide;
}

Shape shape_of(Array array) {
  Shape shape = {array.view.rank, {0}};
  memcpy(shape.extents, array.view.shape, sizeof shape.extents);
  return shape;
}

int64_t count_of(Array array) {
  int64_t count = 1;
  EACH (axis, array.view.rank) count *= array.view.shape[axis];
  return count;
}

static void send(Block *block) {
  if (block->sent) return;
  memcpy(block->expected, block->before, block->size);
  memcpy(block->actual, block->before, block->size);
  if (block->buffer) OK(rowcl_buffer_write(block->buffer, 0, block->before, block->size));
  block->sent = true;
}

static Block *fetch(Block *block) {
  send(block);
  if (block->buffer && !block->fetched)
    OK(rowcl_buffer_read(block->buffer, 0, block->actual, block->size));
  block->fetched = true;
  return block;
}

const rowcl_array *arg(const Array *array) {
  send(array->block);
  array->block->fetched = false;
  return &array->view;
}

static int64_t offset_of(const rowcl_array *view, int64_t i) {
  int64_t elements = 0;
  for (int axis = (int)view->rank - 1; axis >= 0; i /= view->shape[axis--])
    elements += i % view->shape[axis] * view->strides[axis];
  return view->byte_offset + elements * size_of(view->dtype);
}

void set(Array array, int64_t i, double value) {
  CHECK(!array.block->sent);
  encode(array.view.dtype, array.block->before + offset_of(&array.view, i), value);
}

const void *bits_of(Array array, int64_t i) {
  return array.block->before + offset_of(&array.view, i);
}

double get(Array array, int64_t i) { return decode(array.view.dtype, bits_of(array, i)); }

const void *result_bits(Array array, int64_t i) {
  return fetch(array.block)->actual + offset_of(&array.view, i);
}

double result(Array array, int64_t i) { return decode(array.view.dtype, result_bits(array, i)); }

void expect_bits(Array array, int64_t i, const void *bits) {
  memcpy(fetch(array.block)->expected + offset_of(&array.view, i), bits, size_of(array.view.dtype));
}

void accept_result(Array array) {
  EACH (i, count_of(array)) expect_bits(array, i, result_bits(array, i));
}

void expect(Array array, int64_t i, double value) { expect_near(array, i, value, 0); }

void expect_near(Array array, int64_t i, double value, double slack) {
  double got = result(array, i);
  uint64_t bits = 0;
  encode(array.view.dtype, &bits, value);
  bool close = (isnan(value) && isnan(got)) || (slack > 0 && fabs(got - value) <= slack);
  if (!close && memcmp(&bits, result_bits(array, i), size_of(array.view.dtype)))
    FAIL("element %" PRId64 " is %.17g, not %.17g", i, got, value);
  expect_bits(array, i, result_bits(array, i));
}

void expect_values(Array array, const double *values, int64_t count) {
  CHECK(count == count_of(array));
  EACH (i, count) expect(array, i, values[i]);
}

static void describe_all(void) {
  for (Block *block = blocks; block; block = block->next) {
    const rowcl_array *view = &block->first_view;
    printf("  %s on the %s at byte %" PRId64 ":", name_of(view->dtype),
           block->buffer ? "device" : "host", view->byte_offset);
    EACH (axis, view->rank)
      printf(" %" PRId64 " by %" PRId64 ",", view->shape[axis], view->strides[axis]);
    printf("\n");
  }
}

static void free_blocks(void) {
  for (Block *block; (block = blocks); free(block)) {
    blocks = block->next;
    rowcl_buffer_destroy(block->buffer);
    free(block->before), free(block->expected), free(block->actual);
  }
}

void settle(void) {
  int number = 0;
  for (Block *block = blocks; block; block = block->next, number++) {
    if (!memcmp(fetch(block)->actual, block->expected, block->size)) continue;
    int64_t at = 0;
    while (block->actual[at] == block->expected[at]) at++;
    FAIL("byte %" PRId64 " of array %d below is %#x, not %#x; it was %#x", at, number,
         block->actual[at], block->expected[at], block->before[at]);
  }
  free_blocks();
}

// Arrays are left over only from a test that failed.
void reset_arrays(void) {
  describe_all();
  free_blocks();
  style = ANY_STYLE, home = ANY_HOME;
}
