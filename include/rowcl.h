// rowcl: masks, rows, sampling and spans on the CPU or any GPU. Apache-2.0.
// Generated from src/ffi by `make header`; do not edit.
//
// What holds for every function:
// - It returns a rowcl_status, and on failure leaves a message in rowcl_last_error().
// - A call that fails on its arguments or its data has written nothing but a requested count.
// - Descriptors and host pointers are not kept past the call.
// - Inputs may overlap outputs: the result is that of reading all inputs first.
// - Data may have any types. A call computes in the widest of them, at least f32 or i64, and rounds
//   once, to its output's. It refuses to lose a fraction, a sign or an imaginary part.
// - Indexes and bounds that are read may be of any integer type, and masks of any real one.
// - Options come from their init function, as in init(&options, sizeof options); NULL gives the
//   defaults.
// - Each create has a destroy, which takes NULL too. Handles may be destroyed in any order.

#ifndef ROWCL_H
#define ROWCL_H

#include <stddef.h>
#include <stdint.h>

// The version of this header. rowcl_version() gives the library's.
#define ROWCL_VERSION "0.4.0"
#define ROWCL_VERSION_MAJOR 0
#define ROWCL_VERSION_MINOR 4
#define ROWCL_VERSION_PATCH 0

// One byte; any value but zero is true.
#define ROWCL_BOOL 1

#define ROWCL_I8 2

#define ROWCL_U8 3

#define ROWCL_I16 4

#define ROWCL_U16 5

#define ROWCL_I32 6

#define ROWCL_U32 7

#define ROWCL_I64 8

#define ROWCL_U64 9

#define ROWCL_F16 10

#define ROWCL_BF16 11

#define ROWCL_F32 12

#define ROWCL_F64 13

// Two f32.
#define ROWCL_C64 14

// Two f64.
#define ROWCL_C128 15

// `ROWCL_OPAQUE + n` is any plain type of n bytes, such as a struct, which can be moved but not computed
// with. It needs no alignment.
#define ROWCL_OPAQUE 2147483648

#define ROWCL_MAX_RANK 8

#define ROWCL_OP_COPY 0

#define ROWCL_OP_ADD 1

#define ROWCL_OP_MUL 2

#define ROWCL_OP_MIN 3

#define ROWCL_OP_MAX 4

#define ROWCL_OP_MEAN 5

// The same op as `ROWCL_OP_ADD`.
#define ROWCL_OP_SUM 6

#define ROWCL_OP_LOGSUMEXP 7

// The variance, divided by the count less `ddof`.
#define ROWCL_OP_VAR 8

#define ROWCL_OP_STD 9

#define ROWCL_OP_PROD 10

// The number of terms, as i64.
#define ROWCL_OP_COUNT 11

#define ROWCL_OP_FIRST 12

#define ROWCL_OP_LAST 13

// A NaN among the terms makes the result NaN.
#define ROWCL_NAN_PROPAGATE 0

// Each NaN element of `x` is left out, and has no gradient. With none left, a sum or a count is 0, a
// product is 1, and any other result is NaN, unless `empty` is given.
#define ROWCL_NAN_SKIP 1

#define ROWCL_DEVICE_OTHER 0

#define ROWCL_DEVICE_GPU 1

#define ROWCL_DEVICE_CPU 2

// A negative index is `ROWCL_ERROR_INDEX`.
#define ROWCL_NEGATIVE_ERROR 0

// It counts from the end, as in NumPy.
#define ROWCL_NEGATIVE_WRAP 1

// Its entry is left out.
#define ROWCL_NEGATIVE_SKIP 2

// It gives a row of zeros in a gather that copies, and is left out elsewhere.
#define ROWCL_NEGATIVE_ZERO 3

// (..., spans, features): by width and then by start, only the spans that fit the length.
#define ROWCL_LAYOUT_PACKED 0

// (..., length, max_width - min_width + 1, features).
#define ROWCL_LAYOUT_PADDED 1

// Device memory, for arrays of the context that made it.
typedef struct rowcl_buffer rowcl_buffer;

// A device and a queue. Threads may share one. Their calls take turns, in order of arrival, if both need one queue or stream
// or one writes what the other uses, and otherwise run side by side.
typedef struct rowcl_context rowcl_context;

// Ids that have been checked and sorted, with a copy of their own. It never changes.
typedef struct rowcl_groups rowcl_groups;

// An index that has been checked, split into runs and uploaded. It never changes.
typedef struct rowcl_row_plan rowcl_row_plan;

// Weights that have been checked and summed, with a copy of their own. It never changes.
typedef struct rowcl_sampler rowcl_sampler;

// `ROWCL_OK` or a `ROWCL_ERROR_*`. Later releases may add errors.
typedef int32_t rowcl_status;

// Later releases may add fields at the end.
typedef struct rowcl_device_info {
  char name[128];
  char vendor[128];
  char platform[128];
  char driver[128];
  int64_t memory_bytes;
  int64_t max_allocation_bytes;
  // A `ROWCL_DEVICE_*`.
  uint32_t kind;
  uint32_t compute_units;
  // 1 if the device does f64 arithmetic. Any device moves f64 and samples from it.
  uint32_t has_f64;
  // 1 if f32 arithmetic keeps denormals. If not, its bits may differ from other devices'.
  uint32_t has_denormals;
  // 1 if f32 division is correctly rounded. If not, a mean's bits may differ.
  uint32_t has_rounded_division;
  uint32_t reserved;
} rowcl_device_info;

// Does parts [begin, end) of `job`. It needs 64 KiB of stack.
typedef void (*rowcl_loop_body)(int64_t begin, int64_t end, void *job);

// Has `body` do parts [0, count) of `job`, in any ranges and on any threads, and returns when all are
// done.
typedef void (*rowcl_parallel_for)(void *data, int64_t count, rowcl_loop_body body, void *job);

typedef struct rowcl_context_options {
  uint32_t struct_size;
  // A device's index. The default, -1, takes the one that the environment variable
  // ROWCL_DEVICE selects, else the best GPU, else a CPU. If the environment chooses nothing, the
  // context is automatic: a call whose arrays are all in host memory runs on the built-in device.
  int32_t device;
  // 1 makes a call whose arrays are all on the device (scalars aside) only enqueue its work.
  // The first fault that such calls find is kept for the next sync or read. Default 0.
  uint32_t asynchronous;
  uint32_t reserved;
} rowcl_context_options;

// A view of host or device memory. Its layout is frozen.
typedef struct rowcl_array {
  // Host memory, or NULL.
  void *host;
  // Device memory, or NULL. An array without elements may have neither.
  struct rowcl_buffer *buffer;
  // From `host`, or from the start of `buffer`, to the element at index zero.
  int64_t byte_offset;
  // `ROWCL_BOOL` to `ROWCL_C128`, or `ROWCL_OPAQUE` plus a size.
  uint32_t dtype;
  // 0 (a scalar) to `ROWCL_MAX_RANK`.
  uint32_t rank;
  int64_t shape[ROWCL_MAX_RANK];
  // In elements. Zero broadcasts, and negative runs backwards.
  int64_t strides[ROWCL_MAX_RANK];
  // Must be zero.
  uint64_t reserved[2];
} rowcl_array;

// A copy with alpha = 1 moves any type, bit for bit. All else is arithmetic, on real types;
// complex ones can only be added.
typedef struct rowcl_row_options {
  uint32_t struct_size;
  // A `ROWCL_OP_*`. Default copy.
  uint32_t op;
  // A `ROWCL_NEGATIVE_*`. Default error. A plan ignores it, having its own.
  uint32_t negative;
  uint32_t reserved;
  // Scales the source; whole for integers, and 1 for mul, min and max. Default 1.
  double alpha;
  // The axis that an index names, which may count from the end. Default 0, as a plan needs.
  int64_t axis;
} rowcl_row_options;

// A draw is a pure function of seed, stream, row and position: the same on every device and in
// every release. `seed` defaults to a fresh one from the system, at each `init` and each call with
// NULL options. All else defaults to 0.
typedef struct rowcl_sample_options {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t seed;
  uint64_t stream;
  // The position of the output's first draw in each row.
  uint64_t start;
  // The number of the output's first row.
  uint64_t first_row;
} rowcl_sample_options;

typedef struct rowcl_span_options {
  uint32_t struct_size;
  // `ROWCL_OP_SUM` (the default), `_MEAN`, `_MAX`, `_MIN`, `_LOGSUMEXP`, `_VAR`, `_STD`, `_PROD`,
  // `_COUNT`, `_FIRST` or `_LAST`.
  uint32_t op;
  // 1 adds to `out`, and leaves the row of an empty span alone. Default 0.
  uint32_t accumulate;
  uint32_t reserved;
  // Scales each result; whole for integers. Default 1.
  double alpha;
  // With `has_axis` = 1, the axis of the sequence, which may count from the end. The axes before
  // it are the batch. By default it is the second last, or the only one; for groups, the first.
  int32_t axis;
  uint32_t has_axis;
  // What var and std take off the count. Default 0.
  uint32_t ddof;
  // `ROWCL_NEGATIVE_ERROR` (the default), or `_SKIP` to leave out terms whose index or id is negative.
  uint32_t negative;
  // With fewer terms than this a result is empty, and by default NaN. Default 0.
  int64_t min_count;
  // A `ROWCL_NAN_*`. Default propagate.
  uint32_t nan;
  uint32_t reserved2;
} rowcl_span_options;

typedef struct rowcl_all_spans_options {
  uint32_t struct_size;
  // `ROWCL_OP_SUM` (the default), `_MEAN`, `_MAX`, `_MIN`, `_LOGSUMEXP`, `_VAR`, `_STD`, `_PROD`,
  // `_COUNT`, `_FIRST` or `_LAST`.
  uint32_t op;
  // A `ROWCL_LAYOUT_*`. Default packed.
  uint32_t layout;
  uint32_t reserved;
  // Default 1.
  int64_t min_width;
  // These three are as in `rowcl_span_options`.
  int32_t axis;
  uint32_t has_axis;
  uint32_t ddof;
  uint32_t padding;
  // So are these two.
  int64_t min_count;
  uint32_t nan;
  uint32_t reserved2;
} rowcl_all_spans_options;

typedef struct rowcl_scan_options {
  uint32_t struct_size;
  // `ROWCL_OP_SUM` (the default), `_PROD`, `_MAX`, `_MIN`, `_LOGSUMEXP`, `_COUNT` or `_LAST`.
  uint32_t op;
  // 1 leaves each row's own term out of its result. Default 0.
  uint32_t exclusive;
  // 1 scans from the last term to the first. Default 0.
  uint32_t reverse;
  // These four are as in `rowcl_span_options`. `negative` concerns only the ids of groups.
  int32_t axis;
  uint32_t has_axis;
  uint32_t nan;
  uint32_t negative;
} rowcl_scan_options;

#define ROWCL_OK 0

// A bad argument or bad data: a NULL, a shape, an unknown enum, a weight, a size past a limit.
#define ROWCL_ERROR_VALUE 1

// An array has a type that the operation does not take.
#define ROWCL_ERROR_TYPE 2

// An index, a span or a length is out of range.
#define ROWCL_ERROR_INDEX 3

// The output is too small for what a mask selects.
#define ROWCL_ERROR_CAPACITY 4

// The job is past the device's memory or its largest allocation.
#define ROWCL_ERROR_MEMORY 5

// There is no device, or no such device.
#define ROWCL_ERROR_NO_DEVICE 6

// The device or the queue lacks something, such as f64 arithmetic.
#define ROWCL_ERROR_UNSUPPORTED 7

// An OpenCL call failed, or the driver has killed a kernel or fails the self-test. Outputs may be
// partly written.
#define ROWCL_ERROR_RUNTIME 8

// The process was forked from one that had used OpenCL, and the call needs it.
#define ROWCL_ERROR_FORKED 9

// A bug in rowcl.
#define ROWCL_ERROR_INTERNAL 10

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The message of this thread's last failed call, or "". Valid until its next failed call.
const char *rowcl_last_error(void);

// The version of the library that is loaded, as "major.minor.patch".
const char *rowcl_version(void);

// Counts the devices: OpenCL's, and last the built-in one. With none it gives 0 and
// `ROWCL_ERROR_NO_DEVICE`, and the message says what to install.
rowcl_status rowcl_device_count(int32_t *count);

// Finds the best device that `selector` allows: an index, "gpu", "cpu", "host", or part of a
// device's, vendor's or platform's name. NULL finds the default device.
rowcl_status rowcl_device_find(const char *selector, int32_t *index);

// Describes the device with this index, or the default one for -1. `size` is `sizeof *info`.
rowcl_status rowcl_device_get_info(int32_t index, struct rowcl_device_info *info, size_t size);

// Limits the built-in device to `count` threads, the caller's among them, in every context of the
// process. 0 returns to the default: ROWCL_THREADS, else OMP_NUM_THREADS, else the cores that the
// calling thread may use.
rowcl_status rowcl_set_threads(int64_t count);

// The limit that a new context would have.
rowcl_status rowcl_get_threads(int64_t *count);

// From now on, calls that this thread makes on the built-in device share their work among `count`
// threads of the program's own pool, and leave rowcl's asleep. `data` is passed to `parallel_for`.
// A NULL `parallel_for` ends the loan.
rowcl_status rowcl_lend_threads(rowcl_parallel_for parallel_for, void *data, int64_t count);

rowcl_status rowcl_context_options_init(struct rowcl_context_options *options, size_t size);

rowcl_status rowcl_context_create(const struct rowcl_context_options *options,
                                  struct rowcl_context **ctx);

// Waits for the queue, then gives up the handle. Buffers, plans and samplers stay usable.
void rowcl_context_destroy(struct rowcl_context *ctx);

// Waits for all enqueued work, and returns the fault that was kept, if any, once.
rowcl_status rowcl_context_sync(const struct rowcl_context *ctx);

// Gives back the scratch memory and the destroyed buffers that the context keeps for reuse. Waits for
// enqueued work.
rowcl_status rowcl_context_trim(const struct rowcl_context *ctx);

// Describes the device that the context's buffers are on. `size` is `sizeof *info`.
rowcl_status rowcl_context_get_info(const struct rowcl_context *ctx,
                                    struct rowcl_device_info *info,
                                    size_t size);

// Runs every operation on `dtype` (f16, bf16, f32, f64, i32 or i64), on narrow and wide rows,
// against known answers. What differs is named in a `ROWCL_ERROR_RUNTIME`. This builds the type's
// kernels, so later calls need not. An automatic context tests both its devices. Always waits.
rowcl_status rowcl_context_self_test(const struct rowcl_context *ctx, uint32_t dtype);

// Copies out the message of the last call that failed on this context or one of its handles, from
// whichever thread. The text is terminated, and cut short if `capacity` is too small.
rowcl_status rowcl_context_last_error(const struct rowcl_context *ctx, char *text, size_t capacity);

// Allocates uninitialised device memory, or reuses a destroyed buffer's. The size may be zero.
rowcl_status rowcl_buffer_create(const struct rowcl_context *ctx,
                                 int64_t size_bytes,
                                 struct rowcl_buffer **buffer);

// Work that is already enqueued on the buffer still runs.
void rowcl_buffer_destroy(struct rowcl_buffer *buffer);

// Copies host memory into the buffer, after all earlier work. Always waits.
rowcl_status rowcl_buffer_write(const struct rowcl_buffer *buffer,
                                int64_t byte_offset,
                                const void *host,
                                int64_t size_bytes);

// Copies from the buffer to host memory, after all earlier work. Always waits; having copied, it
// returns the fault that an asynchronous context has kept, if any.
rowcl_status rowcl_buffer_read(const struct rowcl_buffer *buffer,
                               int64_t byte_offset,
                               void *host,
                               int64_t size_bytes);

// out = cond ? a : b, bit for bit.
//
// All three inputs broadcast to `out`'s shape by NumPy's rules.
// A mask of rows is (N, 1), and then only the chosen row is read.
rowcl_status rowcl_where(const struct rowcl_context *ctx,
                         const struct rowcl_array *cond,
                         const struct rowcl_array *a,
                         const struct rowcl_array *b,
                         const struct rowcl_array *out);

// dst = cond ? src : dst. `cond` and `src` broadcast to `dst`'s shape. With a mask of rows, the
// other rows are not touched.
rowcl_status rowcl_assign_where(const struct rowcl_context *ctx,
                                const struct rowcl_array *dst,
                                const struct rowcl_array *cond,
                                const struct rowcl_array *src);

// Fills the selected elements of `dst` from the front of `src`, both in row-major order.
//
// `mask` broadcasts to `dst`'s shape. `src` has any shape; too few elements in it
// is `ROWCL_ERROR_VALUE`.
rowcl_status rowcl_masked_scatter(const struct rowcl_context *ctx,
                                  const struct rowcl_array *dst,
                                  const struct rowcl_array *mask,
                                  const struct rowcl_array *src);

// Packs the selected elements of `x` into the front of `out`, in row-major order.
//
// `x` and `mask` broadcast together. `out` is (capacity,); NULL only counts.
// `count` is one i32 or i64, on the host or the device, or NULL. Too small a capacity is
// `ROWCL_ERROR_CAPACITY`: `out` is untouched, and `count` gets the size needed.
rowcl_status rowcl_masked_select(const struct rowcl_context *ctx,
                                 const struct rowcl_array *x,
                                 const struct rowcl_array *mask,
                                 const struct rowcl_array *out,
                                 const struct rowcl_array *count);

// Lists the row-major positions at which `mask` is true, in ascending order.
//
// `out` is (capacity,), i32 or i64. It and `count` work as in `rowcl_masked_select`.
rowcl_status rowcl_flatnonzero(const struct rowcl_context *ctx,
                               const struct rowcl_array *mask,
                               const struct rowcl_array *out,
                               const struct rowcl_array *count);

// Packs the slices of `x` along `axis` at which `mask` is true into the front of `out`.
//
// `mask` is (n,), as long as that axis. `out` has `x`'s shape, with its capacity on that
// axis. It and `count`, which counts slices, work as in `rowcl_masked_select`.
rowcl_status rowcl_compress(const struct rowcl_context *ctx,
                            const struct rowcl_array *mask,
                            const struct rowcl_array *x,
                            int64_t axis,
                            const struct rowcl_array *out,
                            const struct rowcl_array *count);

rowcl_status rowcl_row_options_init(struct rowcl_row_options *options, size_t size);

// out[i] op= alpha * src[index[i]], with op copy, add or mul.
//
// `index` has any rank. `out` has the shape of `src`, with the shape of
// `index` in place of the options' axis.
rowcl_status rowcl_gather_rows(const struct rowcl_context *ctx,
                               const struct rowcl_array *src,
                               const struct rowcl_array *index,
                               const struct rowcl_array *out,
                               const struct rowcl_row_options *options);

// dst[index[i]] op= alpha * src[i].
//
// `index` is as in `rowcl_gather_rows`, and `src` broadcasts to the shape that it would gather. Of
// duplicates, copy keeps the last; add, min and max combine them all with `dst`; mean replaces the
// row by the mean of its terms. Rows that no index names are untouched.
rowcl_status rowcl_scatter_rows(const struct rowcl_context *ctx,
                                const struct rowcl_array *dst,
                                const struct rowcl_array *index,
                                const struct rowcl_array *src,
                                const struct rowcl_row_options *options);

// dst op= alpha * src, with op copy, add or mul. `src` broadcasts to `dst`'s shape.
//
// This also moves strided arrays between the host and the device.
rowcl_status rowcl_copy_rows(const struct rowcl_context *ctx,
                             const struct rowcl_array *dst,
                             const struct rowcl_array *src,
                             const struct rowcl_row_options *options);

// Picks single elements of `x` along `axis`, as NumPy's function of this name does.
//
// `index` has `x`'s rank, and they broadcast on every other axis. `out` has the
// shape that this gives. Negative indexes and axes count from the end.
rowcl_status rowcl_take_along_axis(const struct rowcl_context *ctx,
                                   const struct rowcl_array *x,
                                   const struct rowcl_array *index,
                                   int64_t axis,
                                   const struct rowcl_array *out);

// The reverse of `rowcl_take_along_axis`: `src` broadcasts to the shape that it would give. `op`
// is a `ROWCL_OP_*`, and treats duplicates as in `rowcl_scatter_rows`.
rowcl_status rowcl_put_along_axis(const struct rowcl_context *ctx,
                                  const struct rowcl_array *dst,
                                  const struct rowcl_array *index,
                                  const struct rowcl_array *src,
                                  int64_t axis,
                                  uint32_t op);

// Plans gathers and scatters on `matrix_count` matrices with `row_counts` rows. Always waits.
//
// `index` is (n,) rows of one matrix, or (n, 2) pairs of matrix and row. A pair is
// negative if either half is. `negative` is a `ROWCL_NEGATIVE_*`; pairs do not wrap.
rowcl_status rowcl_row_plan_create(const struct rowcl_context *ctx,
                                   const struct rowcl_array *index,
                                   const int64_t *row_counts,
                                   int64_t matrix_count,
                                   uint32_t negative,
                                   struct rowcl_row_plan **plan);

void rowcl_row_plan_destroy(struct rowcl_row_plan *plan);

// `rowcl_gather_rows` from `srcs`, an array of `matrix_count` matrices of the planned heights.
rowcl_status rowcl_row_plan_gather(const struct rowcl_row_plan *plan,
                                   const struct rowcl_array *srcs,
                                   int64_t matrix_count,
                                   const struct rowcl_array *out,
                                   const struct rowcl_row_options *options);

// `rowcl_scatter_rows` into `dsts`, with the same bits. The matrices may not overlap each other.
rowcl_status rowcl_row_plan_scatter(const struct rowcl_row_plan *plan,
                                    const struct rowcl_array *dsts,
                                    int64_t matrix_count,
                                    const struct rowcl_array *src,
                                    const struct rowcl_row_options *options);

// Says what the planner chose, for a person to read. The text lives as long as the plan, and its
// wording may change between releases.
rowcl_status rowcl_row_plan_describe(const struct rowcl_row_plan *plan, const char **text);

rowcl_status rowcl_sample_options_init(struct rowcl_sample_options *options, size_t size);

// Fills `out`, (size,) or (rows, size) of i32 or i64, with draws from [0, n).
//
// `replace` is 0 or 1. `p` is NULL for equal chances, or weights in any scale: (n,) or (rows, n).
// A negative, NaN or infinite weight, a row of zeros, and without
// replacement a window that passes n or the positive weights, are `ROWCL_ERROR_VALUE`.
rowcl_status rowcl_choice(const struct rowcl_context *ctx,
                          int64_t n,
                          uint32_t replace,
                          const struct rowcl_array *p,
                          const struct rowcl_array *out,
                          const struct rowcl_sample_options *options);

// Fills each row of `out`, (count,) or (rows, count), with a window of a permutation of [0, n).
// This is `rowcl_choice` without weights or replacement, and takes time in proportion to `out`.
rowcl_status rowcl_permutation(const struct rowcl_context *ctx,
                               int64_t n,
                               const struct rowcl_array *out,
                               const struct rowcl_sample_options *options);

// Fills row i of `out`, (spans, size) of i32 or i64, with positions from [starts[i], ends[i]).
//
// `starts` and `ends` are (spans,). `p` is NULL, or (length,) with a weight for each
// position; only those inside a span are read. Row i is `starts[i]` plus row i of `rowcl_choice` on
// that span, and -1 where the span or its positive weights run out.
rowcl_status rowcl_span_choice(const struct rowcl_context *ctx,
                               const struct rowcl_array *starts,
                               const struct rowcl_array *ends,
                               uint32_t replace,
                               const struct rowcl_array *p,
                               const struct rowcl_array *out,
                               const struct rowcl_sample_options *options);

// `p` is as in `rowcl_choice`. Always waits.
rowcl_status rowcl_sampler_create(const struct rowcl_context *ctx,
                                  const struct rowcl_array *p,
                                  struct rowcl_sampler **sampler);

void rowcl_sampler_destroy(struct rowcl_sampler *sampler);

// Gives the draws of `rowcl_choice` with these weights and replacement.
rowcl_status rowcl_sampler_draw(const struct rowcl_sampler *sampler,
                                const struct rowcl_array *out,
                                const struct rowcl_sample_options *options);

// Finds the k largest elements along the last axis of `x`, or with `largest` = 0 the smallest.
//
// `x` is (..., n), of any type but the complex ones. `index` is (..., k), of i32 or i64, and
// `values` is NULL or (..., k) of `x`'s type. The best comes first, and ties go to the lowest index.
// Any NaN is larger than all else, and -0 equals +0.
rowcl_status rowcl_top_k(const struct rowcl_context *ctx,
                         const struct rowcl_array *x,
                         int64_t k,
                         uint32_t largest,
                         const struct rowcl_array *values,
                         const struct rowcl_array *index);

// `rowcl_top_k` along `axis`, which may count from the end.
rowcl_status rowcl_top_k_along(const struct rowcl_context *ctx,
                               const struct rowcl_array *x,
                               int64_t k,
                               int64_t axis,
                               uint32_t largest,
                               const struct rowcl_array *values,
                               const struct rowcl_array *index);

// Draws one token from each row of `logits`, (..., n) of any float type, into `out`, (...) of i32 or
// i64.
//
// All that follows `out` may be NULL, and broadcasts to the rows. Each filter applies to what the
// last has left:
// - `allowed`, (..., ceil(n / 32)) of i32 or u32, has a bit for each token, lowest first. Or it
//   is (..., n) of bool.
// - `temperature`: 0 gives the arg-max. Default 1.
// - `top_k`: 0, the default, keeps all.
// - `top_p` keeps the fewest likeliest tokens whose share reaches it. Default 1.
// - `min_p` keeps those at least this fraction as likely as the likeliest. Default 0.
//
// `seeds` and `starts` (u64, i64 or i32) replace the options' seed and start. With `seeds` a row's
// number does not enter its draw, which is then the same in any batch. A bad setting, an allowed NaN
// or +inf, and a row with nothing to draw are `ROWCL_ERROR_VALUE`.
rowcl_status rowcl_sample_logits(const struct rowcl_context *ctx,
                                 const struct rowcl_array *logits,
                                 const struct rowcl_array *out,
                                 const struct rowcl_array *allowed,
                                 const struct rowcl_array *temperature,
                                 const struct rowcl_array *top_k,
                                 const struct rowcl_array *top_p,
                                 const struct rowcl_array *min_p,
                                 const struct rowcl_array *seeds,
                                 const struct rowcl_array *starts,
                                 const struct rowcl_sample_options *options);

// `rowcl_sample_logits`, which also writes to `logprobs`, (...) of floats, the natural logarithm of each
// token's chance in the distribution that it was drawn from.
rowcl_status rowcl_sample_logprobs(const struct rowcl_context *ctx,
                                   const struct rowcl_array *logits,
                                   const struct rowcl_array *out,
                                   const struct rowcl_array *logprobs,
                                   const struct rowcl_array *allowed,
                                   const struct rowcl_array *temperature,
                                   const struct rowcl_array *top_k,
                                   const struct rowcl_array *top_p,
                                   const struct rowcl_array *min_p,
                                   const struct rowcl_array *seeds,
                                   const struct rowcl_array *starts,
                                   const struct rowcl_sample_options *options);

// Copies to `out` the logits that the filters of `rowcl_sample_logits` keep, and writes -inf for the
// rest. `out` has floats in the shape of `logits`, and may be the same array.
rowcl_status rowcl_filter_logits(const struct rowcl_context *ctx,
                                 const struct rowcl_array *logits,
                                 const struct rowcl_array *out,
                                 const struct rowcl_array *allowed,
                                 const struct rowcl_array *temperature,
                                 const struct rowcl_array *top_k,
                                 const struct rowcl_array *top_p,
                                 const struct rowcl_array *min_p);

// Changes in place the `logits`, (..., n) of floats, of the tokens in `history`, (..., length), whose
// negative entries are padding.
//
// For a token seen c times, a positive logit is divided by `repetition` and a negative one multiplied
// by it; then `presence` + c x `frequency` is taken off. These three broadcast to the rows, and NULL
// is off. They must be finite, and `repetition` positive.
rowcl_status rowcl_penalize_logits(const struct rowcl_context *ctx,
                                   const struct rowcl_array *logits,
                                   const struct rowcl_array *history,
                                   const struct rowcl_array *repetition,
                                   const struct rowcl_array *presence,
                                   const struct rowcl_array *frequency);

rowcl_status rowcl_span_options_init(struct rowcl_span_options *options, size_t size);

rowcl_status rowcl_all_spans_options_init(struct rowcl_all_spans_options *options, size_t size);

// Reduces rows [starts[i], ends[i]) of `x` into row i of `out`.
//
// `x` is (..., length, features) or (length,), of a real type, and `out` has spans in place of
// length. `starts` and `ends` are (spans,) or (..., spans).
// A span with start >= end gives the element at `empty`, of `out`'s type; NULL gives zero, but 1 for
// prod, the type's lowest value for max and logsumexp, its highest for min, and NaN for the first or last
// of floats. Any other span must lie in
// the sequence, and a negative end needs a negative start. For max, min, first and last, `index` (i32 or
// i64, shaped like `out`, or NULL) gets the lowest winning row, and -1 for an empty span.
rowcl_status rowcl_span_reduce(const struct rowcl_context *ctx,
                               const struct rowcl_array *x,
                               const struct rowcl_array *starts,
                               const struct rowcl_array *ends,
                               const void *empty,
                               const struct rowcl_array *out,
                               const struct rowcl_array *index,
                               const struct rowcl_span_options *options);

// Writes the gradient with respect to `x` to `out`, given `grad` for `rowcl_span_reduce`'s result.
//
// `out` has `x`'s shape. Sum and mean do not read `x` unless they skip NaN, so there it may be NULL.
// It takes neither `alpha` nor `accumulate`.
rowcl_status rowcl_span_reduce_grad(const struct rowcl_context *ctx,
                                    const struct rowcl_array *grad,
                                    const struct rowcl_array *x,
                                    const struct rowcl_array *starts,
                                    const struct rowcl_array *ends,
                                    const struct rowcl_array *out,
                                    const struct rowcl_span_options *options);

// Reduces every span of `x` from the options' `min_width` to `max_width` rows.
//
// `x` and `empty` are as in `rowcl_span_reduce`, and the layout gives `out`'s shape. `lengths` is
// NULL, or (...), from 0 to length. A span that passes its sequence's end is empty.
rowcl_status rowcl_all_spans(const struct rowcl_context *ctx,
                             const struct rowcl_array *x,
                             int64_t max_width,
                             const struct rowcl_array *lengths,
                             const void *empty,
                             const struct rowcl_array *out,
                             const struct rowcl_all_spans_options *options);

// Writes the gradient with respect to `x` to `out`, given `grad` for `rowcl_all_spans`'s result.
// `x` may be NULL as in `rowcl_span_reduce_grad`.
rowcl_status rowcl_all_spans_grad(const struct rowcl_context *ctx,
                                  const struct rowcl_array *grad,
                                  const struct rowcl_array *x,
                                  int64_t max_width,
                                  const struct rowcl_array *lengths,
                                  const struct rowcl_array *out,
                                  const struct rowcl_all_spans_options *options);

// The number of spans in the packed layout. Needs no device.
rowcl_status rowcl_span_count(int64_t length, int64_t min_width, int64_t max_width, int64_t *count);

// Lists the spans of the packed layout. `starts` and `ends` are (spans,), of i32 or i64.
rowcl_status rowcl_span_bounds(const struct rowcl_context *ctx,
                               int64_t length,
                               int64_t min_width,
                               int64_t max_width,
                               const struct rowcl_array *starts,
                               const struct rowcl_array *ends);

// `rowcl_span_reduce` on terms that are picked or weighted. Each of these three may be NULL:
//
// - `index` is (terms,). Term j is then row index[j] of `x`, and spans and `winners`
//   count positions in `index`. The bits are those of a gather and then a reduction.
// - `weights` multiply the terms of a sum or a mean. A mean divides by their sum, and is empty where
//   all of them are zero.
// - `scores`, for a mean, weight the terms by their softmax within each span.
//
// Weights and scores are (..., terms), and broadcast to the batch.
rowcl_status rowcl_span_pool(const struct rowcl_context *ctx,
                             const struct rowcl_array *x,
                             const struct rowcl_array *starts,
                             const struct rowcl_array *ends,
                             const struct rowcl_array *index,
                             const struct rowcl_array *weights,
                             const struct rowcl_array *scores,
                             const void *empty,
                             const struct rowcl_array *out,
                             const struct rowcl_array *winners,
                             const struct rowcl_span_options *options);

// Writes the gradients with respect to `x` and to the weights or scores, given `grad` for
// `rowcl_span_pool`'s result. Either may be NULL.
//
// `x_grad` is shaped like `x`. `factor_grad` is (..., terms), with all the axes of the batch. A sum or
// a mean reads `x` only for `factor_grad`, and otherwise takes NULL for it.
rowcl_status rowcl_span_pool_grad(const struct rowcl_context *ctx,
                                  const struct rowcl_array *grad,
                                  const struct rowcl_array *x,
                                  const struct rowcl_array *starts,
                                  const struct rowcl_array *ends,
                                  const struct rowcl_array *index,
                                  const struct rowcl_array *weights,
                                  const struct rowcl_array *scores,
                                  const struct rowcl_array *x_grad,
                                  const struct rowcl_array *factor_grad,
                                  const struct rowcl_span_options *options);

// `rowcl_all_spans` with `scores`, which are NULL or as in `rowcl_span_pool`.
rowcl_status rowcl_all_spans_pool(const struct rowcl_context *ctx,
                                  const struct rowcl_array *x,
                                  int64_t max_width,
                                  const struct rowcl_array *lengths,
                                  const struct rowcl_array *scores,
                                  const void *empty,
                                  const struct rowcl_array *out,
                                  const struct rowcl_all_spans_options *options);

// The gradients of `rowcl_all_spans_pool`, as in `rowcl_span_pool_grad`.
rowcl_status rowcl_all_spans_pool_grad(const struct rowcl_context *ctx,
                                       const struct rowcl_array *grad,
                                       const struct rowcl_array *x,
                                       int64_t max_width,
                                       const struct rowcl_array *lengths,
                                       const struct rowcl_array *scores,
                                       const struct rowcl_array *x_grad,
                                       const struct rowcl_array *factor_grad,
                                       const struct rowcl_all_spans_options *options);

// Writes the softmax of each feature of `x` within each span to `out`, and 0 to all other rows.
//
// `x`, `starts` and `ends` are as in `rowcl_span_reduce`. `out` has floats in the shape of
// `x`. Each start must be at most its end, and each end at most the next start; else the call is
// `ROWCL_ERROR_VALUE`. Of the options only the axis counts.
rowcl_status rowcl_span_softmax(const struct rowcl_context *ctx,
                                const struct rowcl_array *x,
                                const struct rowcl_array *starts,
                                const struct rowcl_array *ends,
                                const struct rowcl_array *out,
                                const struct rowcl_span_options *options);

// Writes the gradient with respect to `rowcl_span_softmax`'s `x` to `out`, given its result
// `softmax`, and `grad` for that.
rowcl_status rowcl_span_softmax_grad(const struct rowcl_context *ctx,
                                     const struct rowcl_array *grad,
                                     const struct rowcl_array *softmax,
                                     const struct rowcl_array *starts,
                                     const struct rowcl_array *ends,
                                     const struct rowcl_array *out,
                                     const struct rowcl_span_options *options);

// `ids` has integers below `count`; a count of -1 is the largest id plus one. `negatives` is
// `ROWCL_NEGATIVE_ERROR`, or `_SKIP` for terms of no group. The terms are the ids in row-major order. Always waits.
rowcl_status rowcl_groups_create(const struct rowcl_context *ctx,
                                 const struct rowcl_array *ids,
                                 int64_t count,
                                 uint32_t negatives,
                                 struct rowcl_groups **groups);

void rowcl_groups_destroy(struct rowcl_groups *groups);

rowcl_status rowcl_groups_count(const struct rowcl_groups *groups, int64_t *count);

// Writes the stable argsort of the ids to `order`, (terms,), in which terms of no group come last.
rowcl_status rowcl_groups_order(const struct rowcl_groups *groups, const struct rowcl_array *order);

// Writes where each group starts in that order, and then the end, to `offsets`, (count + 1,).
rowcl_status rowcl_groups_offsets(const struct rowcl_groups *groups,
                                  const struct rowcl_array *offsets);

// Reduces the terms with each id into that row of `out`, which is like `x` with a row for each group.
//
// Give either `ids`, (terms,), or `groups`. Term j is row j of `x`; or with `index` or `index_groups`, the
// row that it names. `weights` and `scores` are NULL, (terms,), or (terms, heads) where the axis of `x`
// after its rows has the heads. They, `empty` and `winners` are otherwise as in `rowcl_span_pool`.
// A group has the bits of a span of its terms, in their order.
rowcl_status rowcl_group_reduce(const struct rowcl_context *ctx,
                                const struct rowcl_array *x,
                                const struct rowcl_array *ids,
                                const struct rowcl_groups *groups,
                                const struct rowcl_array *index,
                                const struct rowcl_groups *index_groups,
                                const struct rowcl_array *weights,
                                const struct rowcl_array *scores,
                                const void *empty,
                                const struct rowcl_array *out,
                                const struct rowcl_array *winners,
                                const struct rowcl_span_options *options);

// The gradients of `rowcl_group_reduce`, as in `rowcl_span_pool_grad`. `factor_grad` has the shape of the
// weights or scores. With `groups` and `index_groups` it sorts nothing.
rowcl_status rowcl_group_reduce_grad(const struct rowcl_context *ctx,
                                     const struct rowcl_array *grad,
                                     const struct rowcl_array *x,
                                     const struct rowcl_array *ids,
                                     const struct rowcl_groups *groups,
                                     const struct rowcl_array *index,
                                     const struct rowcl_groups *index_groups,
                                     const struct rowcl_array *weights,
                                     const struct rowcl_array *scores,
                                     const struct rowcl_array *x_grad,
                                     const struct rowcl_array *factor_grad,
                                     const struct rowcl_span_options *options);

// Writes the softmax of each feature of `x` within each group to `out`, and 0 for terms of no group.
//
// `count` is as in `rowcl_groups_create`. Of the options only the axis and `negative` count.
rowcl_status rowcl_group_softmax(const struct rowcl_context *ctx,
                                 const struct rowcl_array *x,
                                 const struct rowcl_array *ids,
                                 const struct rowcl_groups *groups,
                                 int64_t count,
                                 const struct rowcl_array *out,
                                 const struct rowcl_span_options *options);

// The gradient of `rowcl_group_softmax`, as in `rowcl_span_softmax_grad`.
rowcl_status rowcl_group_softmax_grad(const struct rowcl_context *ctx,
                                      const struct rowcl_array *grad,
                                      const struct rowcl_array *softmax,
                                      const struct rowcl_array *ids,
                                      const struct rowcl_groups *groups,
                                      int64_t count,
                                      const struct rowcl_array *out,
                                      const struct rowcl_span_options *options);

// `rowcl_scatter_rows` with the ids of `groups` as its index, which it need not check or sort. `dst` has at
// least as many rows as there are groups.
rowcl_status rowcl_scatter_groups(const struct rowcl_context *ctx,
                                  const struct rowcl_array *dst,
                                  const struct rowcl_groups *groups,
                                  const struct rowcl_array *src,
                                  const struct rowcl_row_options *options);

// `rowcl_gather_rows` with the ids of `groups` as its index. It need not check them, and so does not wait, if
// `src` has at least as many rows as there are groups.
rowcl_status rowcl_gather_groups(const struct rowcl_context *ctx,
                                 const struct rowcl_array *src,
                                 const struct rowcl_groups *groups,
                                 const struct rowcl_array *out,
                                 const struct rowcl_row_options *options);

rowcl_status rowcl_scan_options_init(struct rowcl_scan_options *options, size_t size);

// Writes to each row of `out` the reduction of its span's terms up to that row, with the bits of
// `rowcl_span_reduce`.
//
// `x`, `starts` and `ends` are as there, and `out` has the shape of `x`. Each start must be at most its end,
// and each end at most the next start; else the call is `ROWCL_ERROR_VALUE`. A row in no span gets what an
// empty one gives.
rowcl_status rowcl_span_scan(const struct rowcl_context *ctx,
                             const struct rowcl_array *x,
                             const struct rowcl_array *starts,
                             const struct rowcl_array *ends,
                             const struct rowcl_array *out,
                             const struct rowcl_scan_options *options);

// Writes the gradient with respect to `x` to `out`, given `grad` for `rowcl_span_scan`'s result. A sum
// that skips nothing does not read `x`, so there it may be NULL.
rowcl_status rowcl_span_scan_grad(const struct rowcl_context *ctx,
                                  const struct rowcl_array *grad,
                                  const struct rowcl_array *x,
                                  const struct rowcl_array *starts,
                                  const struct rowcl_array *ends,
                                  const struct rowcl_array *out,
                                  const struct rowcl_scan_options *options);

// `rowcl_span_scan` within groups. Give either `ids`, (terms,), or `groups`. `count` is as in
// `rowcl_groups_create`.
rowcl_status rowcl_group_scan(const struct rowcl_context *ctx,
                              const struct rowcl_array *x,
                              const struct rowcl_array *ids,
                              const struct rowcl_groups *groups,
                              int64_t count,
                              const struct rowcl_array *out,
                              const struct rowcl_scan_options *options);

// The gradient of `rowcl_group_scan`, as in `rowcl_span_scan_grad`.
rowcl_status rowcl_group_scan_grad(const struct rowcl_context *ctx,
                                   const struct rowcl_array *grad,
                                   const struct rowcl_array *x,
                                   const struct rowcl_array *ids,
                                   const struct rowcl_groups *groups,
                                   int64_t count,
                                   const struct rowcl_array *out,
                                   const struct rowcl_scan_options *options);

// Writes the `k` largest terms of each span, or with `largest` = 0 the smallest, in the order of `rowcl_top_k`.
//
// `x` is (length,), and the spans may overlap. `values` and `positions` are (spans, k), and the latter has i32
// or i64 that count from the start of `x`. A span with fewer terms is filled up with the position -1, and the
// value of an empty max or min.
rowcl_status rowcl_span_top_k(const struct rowcl_context *ctx,
                              const struct rowcl_array *x,
                              const struct rowcl_array *starts,
                              const struct rowcl_array *ends,
                              int64_t k,
                              uint32_t largest,
                              const struct rowcl_array *values,
                              const struct rowcl_array *positions);

// `rowcl_span_top_k` within groups, of which the results have a row for each. Give either `ids`, (terms,),
// or `groups`. `negatives` is as in `rowcl_groups_create`.
rowcl_status rowcl_group_top_k(const struct rowcl_context *ctx,
                               const struct rowcl_array *x,
                               const struct rowcl_array *ids,
                               const struct rowcl_groups *groups,
                               uint32_t negatives,
                               int64_t k,
                               uint32_t largest,
                               const struct rowcl_array *values,
                               const struct rowcl_array *positions);

// Reduces bags of rows of the table `x` into `out`, which has a row for each bag.
//
// `index` is (terms,), and names rows of `x`. `offsets` is (bags + 1,), starts at 0 and ascends: bag i has the
// terms [offsets[i], offsets[i + 1]). Terms whose index is `padding` are left out; -1 leaves out none. An empty
// bag gives 0. `weights` are NULL, or as in `rowcl_span_pool`.
rowcl_status rowcl_embedding_bag(const struct rowcl_context *ctx,
                                 const struct rowcl_array *x,
                                 const struct rowcl_array *index,
                                 const struct rowcl_array *offsets,
                                 int64_t padding,
                                 const struct rowcl_array *weights,
                                 const struct rowcl_array *out,
                                 const struct rowcl_span_options *options);

// The gradients of `rowcl_embedding_bag`, as in `rowcl_span_pool_grad`.
rowcl_status rowcl_embedding_bag_grad(const struct rowcl_context *ctx,
                                      const struct rowcl_array *grad,
                                      const struct rowcl_array *x,
                                      const struct rowcl_array *index,
                                      const struct rowcl_array *offsets,
                                      int64_t padding,
                                      const struct rowcl_array *weights,
                                      const struct rowcl_array *x_grad,
                                      const struct rowcl_array *factor_grad,
                                      const struct rowcl_span_options *options);

// Describes the output of `rowcl_where`: its shape, dense strides, and the type that NumPy would give it.
// Point `result` at memory of that size, and it is ready to be passed. No data is read.
rowcl_status rowcl_where_output(const struct rowcl_context *ctx,
                                const struct rowcl_array *cond,
                                const struct rowcl_array *a,
                                const struct rowcl_array *b,
                                struct rowcl_array *result);

// The same for `rowcl_gather_rows`.
rowcl_status rowcl_gather_rows_output(const struct rowcl_context *ctx,
                                      const struct rowcl_array *src,
                                      const struct rowcl_array *index,
                                      struct rowcl_array *result,
                                      const struct rowcl_row_options *options);

// The same for `rowcl_take_along_axis`.
rowcl_status rowcl_take_along_axis_output(const struct rowcl_context *ctx,
                                          const struct rowcl_array *x,
                                          const struct rowcl_array *index,
                                          int64_t axis,
                                          struct rowcl_array *result);

// The same for `rowcl_span_reduce` and `rowcl_span_pool`. `weights` may be NULL.
rowcl_status rowcl_span_reduce_output(const struct rowcl_context *ctx,
                                      const struct rowcl_array *x,
                                      const struct rowcl_array *starts,
                                      const struct rowcl_array *ends,
                                      const struct rowcl_array *weights,
                                      struct rowcl_array *result,
                                      const struct rowcl_span_options *options);

// The same for `rowcl_all_spans` and `rowcl_all_spans_pool`.
rowcl_status rowcl_all_spans_output(const struct rowcl_context *ctx,
                                    const struct rowcl_array *x,
                                    int64_t max_width,
                                    struct rowcl_array *result,
                                    const struct rowcl_all_spans_options *options);

// The same for `rowcl_group_reduce`. `count` is as in `rowcl_groups_create`, so with -1 this reads `ids`, and
// waits.
rowcl_status rowcl_group_reduce_output(const struct rowcl_context *ctx,
                                       const struct rowcl_array *x,
                                       const struct rowcl_array *ids,
                                       const struct rowcl_groups *groups,
                                       int64_t count,
                                       const struct rowcl_array *weights,
                                       struct rowcl_array *result,
                                       const struct rowcl_span_options *options);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* ROWCL_H */


#ifndef ROWCL_VIEWS_H
#define ROWCL_VIEWS_H

// A view of one element in host memory.
static inline rowcl_array rowcl_scalar(const void *host, uint32_t dtype) {
  rowcl_array view = {NULL, NULL, 0, 0, 0, {0}, {0}, {0}};
  view.host = (void *)(uintptr_t)host;
  view.dtype = dtype;
  return view;
}

// A view of `count` contiguous elements in host memory.
static inline rowcl_array rowcl_vector(const void *host, uint32_t dtype, int64_t count) {
  rowcl_array view = rowcl_scalar(host, dtype);
  view.rank = 1;
  view.shape[0] = count;
  view.strides[0] = 1;
  return view;
}

// A view of a row-major matrix in host memory, with rows `row_stride` elements apart.
static inline rowcl_array rowcl_matrix(const void *host, uint32_t dtype, int64_t rows,
                                       int64_t columns, int64_t row_stride) {
  rowcl_array view = rowcl_vector(host, dtype, rows);
  view.rank = 2;
  view.shape[1] = columns;
  view.strides[0] = row_stride;
  view.strides[1] = 1;
  return view;
}

// The same view, of device memory from `byte_offset` on. That replaces the view's own offset, and is
// not added to it.
static inline rowcl_array rowcl_in_buffer(rowcl_array view, rowcl_buffer *buffer,
                                          int64_t byte_offset) {
  view.host = NULL;
  view.buffer = buffer;
  view.byte_offset = byte_offset;
  return view;
}

#endif  // ROWCL_VIEWS_H
