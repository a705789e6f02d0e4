// Arrays as users hold them: padded, strided, transposed or reversed, on the host or the device.
//
// Each lies in a block of random bytes, with guard bytes around it. A test fills its inputs, makes
// the call, and states what must have changed. settle() then compares every byte of every block.
#ifndef ARRAYS_H
#define ARRAYS_H

#include "numbers.h"

typedef struct Block Block;

typedef struct {
  rowcl_array view;
  Block *block;
} Array;

typedef struct {
  uint32_t rank;
  int64_t extents[ROWCL_MAX_RANK];
} Shape;

#define SHAPE(...) ((Shape){COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SCALAR ((Shape){0, {0}})

// How new arrays are laid out, and where they live.
extern enum Style { DENSE, STRIDED, ANY_STYLE } style;
extern enum Home { ANY_HOME, ON_HOST, ON_DEVICE } home;

// Starts a case: all dense in round 0 and all strided in round 1, so that each kernel variant runs.
bool start_case(const uint32_t *types, uint32_t dtype, int round, int rounds);
#define EACH_CASE(dtype, types, rounds)                            \
  for (uint32_t dtype, type_ = 0; (dtype = types[type_]); type_++) \
    for (int round_ = 0; start_case(types, dtype, round_, rounds); round_++)

// Whether to test this op on this type of number.
bool tries(uint32_t dtype, uint32_t op);

// One below, at, and one above each power of two, which covers every tile and group size.
#define EACH_EDGE(size, most)                                          \
  for (int64_t power_ = 2; power_ <= (most); power_ *= brief ? 16 : 2) \
    for (int64_t size = power_ - 1; size <= power_ + 1; size++)

// In rounds 0 and 1, `most`. Otherwise any size up to it, often a tiny one.
int64_t any_extent(int64_t most);
uint32_t any_index_type(void);

// Filled with random bits.
Array new_array(uint32_t dtype, Shape shape);
// Filled with whole numbers from `low` to `high`, so that sums are exact in any order.
Array new_numbers(uint32_t dtype, Shape shape, int64_t low, int64_t high);
// Filled with floats whose sums round at every step, or with small integers.
Array new_ragged(uint32_t dtype, Shape shape);
Array new_values(uint32_t dtype, Shape shape, const double *values);
#define VALUES(dtype, ...) \
  new_values(dtype, SHAPE(COUNT(((double[]){__VA_ARGS__}))), (double[]){__VA_ARGS__})
// True with this chance, as any byte but zero.
Array new_mask(Shape shape, double chance);

// Views of the same block.
Array slice(Array array, int axis, int64_t first, int64_t step, int64_t count);
Array stretched(Array array, Shape shape);

Shape shape_of(Array array);
int64_t count_of(Array array);
// The descriptor to pass. From here on the inputs are fixed.
const rowcl_array *arg(const Array *array);

// Elements are numbered in row-major order. `get` and `bits_of` see the state before the call.
void set(Array array, int64_t i, double value);
double get(Array array, int64_t i);
const void *bits_of(Array array, int64_t i);
const void *result_bits(Array array, int64_t i);
double result(Array array, int64_t i);

void expect_bits(Array array, int64_t i, const void *bits);
// Takes whatever the call has written as expected.
void accept_result(Array array);
void expect(Array array, int64_t i, double value);
void expect_near(Array array, int64_t i, double value, double slack);
void expect_values(Array array, const double *values, int64_t count);
#define EXPECT(array, ...) \
  expect_values(array, (double[]){__VA_ARGS__}, COUNT(((double[]){__VA_ARGS__})))

// Fails unless exactly the expected bytes changed, and frees all arrays.
void settle(void);
void reset_arrays(void);

#endif
