// rowcl for C++11: handles that own, and errors that throw. Apache-2.0.
// rowcl.h documents each operation. Arrays and options are its structs.

#ifndef ROWCL_HPP
#define ROWCL_HPP

#include <cmath>
#include <complex>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "rowcl.h"

namespace rowcl {

using Array = rowcl_array;

class Error : public std::runtime_error {
 public:
  Error(rowcl_status status, const char *message) : runtime_error(message), status_(status) {}
  rowcl_status status() const noexcept { return status_; }

 private:
  rowcl_status status_;
};

// Throws if a call of the C interface failed.
inline void check(rowcl_status status) {
  if (status != ROWCL_OK) throw Error(status, rowcl_last_error());
}

enum class Op : uint32_t {
  copy = ROWCL_OP_COPY,
  add = ROWCL_OP_ADD,
  mul = ROWCL_OP_MUL,
  min = ROWCL_OP_MIN,
  max = ROWCL_OP_MAX,
  mean = ROWCL_OP_MEAN,
  sum = ROWCL_OP_SUM,
  logsumexp = ROWCL_OP_LOGSUMEXP,
  var = ROWCL_OP_VAR,
  std = ROWCL_OP_STD,
  prod = ROWCL_OP_PROD,
};
enum class Negative : uint32_t {
  error = ROWCL_NEGATIVE_ERROR,
  wrap = ROWCL_NEGATIVE_WRAP,
  skip = ROWCL_NEGATIVE_SKIP,
  zero = ROWCL_NEGATIVE_ZERO,
};
enum class Layout : uint32_t { packed = ROWCL_LAYOUT_PACKED, padded = ROWCL_LAYOUT_PADDED };

namespace detail {

template <class T>
constexpr uint32_t integer_type() {
  return (sizeof(T) == 1   ? ROWCL_I8
          : sizeof(T) == 2 ? ROWCL_I16
          : sizeof(T) == 4 ? ROWCL_I32
                           : ROWCL_I64) +
         std::is_unsigned<T>::value;
}
constexpr uint32_t type_of(const bool *) { return ROWCL_BOOL; }
constexpr uint32_t type_of(const float *) { return ROWCL_F32; }
constexpr uint32_t type_of(const double *) { return ROWCL_F64; }
constexpr uint32_t type_of(const std::complex<float> *) { return ROWCL_C64; }
constexpr uint32_t type_of(const std::complex<double> *) { return ROWCL_C128; }
template <class T>
constexpr uint32_t type_of(const T *) {
  static_assert(std::is_integral<T>::value && sizeof(T) <= 8,
                "rowcl has no such type; for halves use rowcl_vector");
  return integer_type<T>();
}

// The bits of the nearest 16-bit float with this many bits of fraction.
inline uint16_t to_half(double value, int fraction_bits) {
  const int infinity = 0x7fff >> fraction_bits << fraction_bits,
            least = 1 - (infinity >> (fraction_bits + 1));
  int bits = std::isnan(value) ? 0x7fff : infinity;
  if (std::isfinite(value)) {
    const int exponent = std::fabs(value) < std::ldexp(1, least) ? least : std::ilogb(value);
    bits = ((exponent - least) << fraction_bits) +
           static_cast<int>(std::nearbyint(std::ldexp(std::fabs(value), fraction_bits - exponent)));
    bits = bits < infinity ? bits : infinity;
  }
  return static_cast<uint16_t>(bits | (std::signbit(value) ? 0x8000 : 0));
}

template <class Struct, rowcl_status (*init)(Struct *, size_t)>
struct Options : Struct {
  Options() { check(init(this, sizeof(Struct))); }
};

template <class Object, void (*destroy)(Object *)>
class Handle {
 public:
  // Takes ownership.
  explicit Handle(Object *object) noexcept : object_(object, destroy) {}
  Object *get() const noexcept { return object_.get(); }

 protected:
  template <class Create, class... Arguments>
  static Object *created(Create create, Arguments... arguments) {
    Object *object = nullptr;
    check(create(arguments..., &object));
    return object;
  }

 private:
  std::unique_ptr<Object, void (*)(Object *)> object_;
};

template <class Item>
int64_t count(const std::vector<Item> &items) {
  return static_cast<int64_t>(items.size());
}

}  // namespace detail

// Views of host memory, whose type follows from the pointer's.
template <class T>
Array view(const T *data, int64_t count) {
  return rowcl_vector(data, detail::type_of(data), count);
}
template <class T>
Array view(const T *data, int64_t rows, int64_t columns, int64_t row_stride) {
  return rowcl_matrix(data, detail::type_of(data), rows, columns, row_stride);
}
template <class T>
Array view(const T *data, int64_t rows, int64_t columns) {
  return view(data, rows, columns, columns);
}
// Of a std::vector, a std::array or a span.
template <class Items, class = decltype(std::declval<const Items &>().data())>
Array view(const Items &items) {
  return view(items.data(), static_cast<int64_t>(items.size()));
}
template <class T>
Array scalar(const T &value) {
  return rowcl_scalar(&value, detail::type_of(&value));
}

// What an empty span gives. A float, or a pointer to a number, is converted to the output's type.
// Any other pointer, and one to an integer of that size, is to the element's bits.
class Empty {
 public:
  Empty(const void *element = nullptr) : bits_(element) {}
  template <class T, class = typename std::enable_if<std::is_floating_point<T>::value>::type>
  Empty(T value) : value_(static_cast<double>(value)), has_value_(true) {}
  template <class T,
            class = typename std::enable_if<std::is_arithmetic<T>::value && sizeof(T) >= 4>::type>
  Empty(const T *element)
      : bits_(element),
        value_(element ? static_cast<double>(*element) : 0),
        has_value_(element != nullptr),
        exact_size_(std::is_integral<T>::value ? sizeof(T) : 0) {}

  const void *as(uint32_t dtype) {
    static const size_t sizes[] = {0, 1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
    if (!has_value_ || dtype > ROWCL_F64 || sizes[dtype] == exact_size_) return bits_;
    if (dtype == ROWCL_F64) return stored(value_);
    if (dtype == ROWCL_F32) return stored(static_cast<float>(value_));
    if (dtype >= ROWCL_F16) return stored(detail::to_half(value_, dtype == ROWCL_F16 ? 10 : 7));
    const bool is_signed = dtype % 2 == ROWCL_I8 % 2;
    const double limit = std::ldexp(1, 8 * static_cast<int>(sizes[dtype]) - is_signed);
    if (!(value_ >= (is_signed ? -limit : 0) && value_ < limit) || std::floor(value_) < value_)
      throw Error(ROWCL_ERROR_VALUE, "empty does not fit the integer type of out");
    // The low bytes come first.
    return is_signed ? stored(static_cast<int64_t>(value_)) : stored(static_cast<uint64_t>(value_));
  }

 private:
  template <class T>
  const void *stored(T element) {
    return std::memcpy(&room_, &element, sizeof element);
  }

  const void *bits_ = nullptr;
  double value_ = 0;
  bool has_value_ = false;
  size_t exact_size_ = 0;
  uint64_t room_ = 0;
};

// Each starts with its defaults.
using ContextOptions = detail::Options<rowcl_context_options, rowcl_context_options_init>;
using SampleOptions = detail::Options<rowcl_sample_options, rowcl_sample_options_init>;

struct RowOptions : detail::Options<rowcl_row_options, rowcl_row_options_init> {
  RowOptions() {}
  RowOptions(Op chosen, Negative negatives = Negative::error) {
    op = static_cast<uint32_t>(chosen);
    negative = static_cast<uint32_t>(negatives);
  }
};

struct SpanOptions : detail::Options<rowcl_span_options, rowcl_span_options_init> {
  SpanOptions() {}
  SpanOptions(Op chosen) { op = static_cast<uint32_t>(chosen); }
};

struct AllSpansOptions : detail::Options<rowcl_all_spans_options, rowcl_all_spans_options_init> {
  AllSpansOptions() {}
  AllSpansOptions(Op chosen, Layout laid_out = Layout::packed) {
    op = static_cast<uint32_t>(chosen);
    layout = static_cast<uint32_t>(laid_out);
  }
};

inline void set_threads(int64_t count) { check(rowcl_set_threads(count)); }

inline int64_t get_threads() {
  int64_t count = 0;
  check(rowcl_get_threads(&count));
  return count;
}

inline int64_t span_count(int64_t length, int64_t min_width, int64_t max_width) {
  int64_t count = 0;
  check(rowcl_span_count(length, min_width, max_width, &count));
  return count;
}

// Arguments come in the order of rowcl.h. Those that may be null are pointers.
class Context : public detail::Handle<rowcl_context, rowcl_context_destroy> {
 public:
  using Handle::Handle;
  explicit Context(const ContextOptions &options = {})
      : Handle(created(rowcl_context_create, &options)) {}

  void sync() const { check(rowcl_context_sync(get())); }
  void trim() const { check(rowcl_context_trim(get())); }
  void self_test(uint32_t dtype = ROWCL_F32) const { check(rowcl_context_self_test(get(), dtype)); }
  rowcl_device_info info() const {
    rowcl_device_info info;
    check(rowcl_context_get_info(get(), &info, sizeof info));
    return info;
  }

  // Generated by `make header`, down to the end of the class.
  // clang-format off
  void where(const Array &cond, const Array &a, const Array &b, const Array &out) const {
    check(rowcl_where(get(), &cond, &a, &b, &out));
  }
  void assign_where(const Array &dst, const Array &cond, const Array &src) const {
    check(rowcl_assign_where(get(), &dst, &cond, &src));
  }
  void masked_scatter(const Array &dst, const Array &mask, const Array &src) const {
    check(rowcl_masked_scatter(get(), &dst, &mask, &src));
  }
  void masked_select(const Array &x, const Array &mask, const Array *out = nullptr,
                     const Array *count = nullptr) const {
    check(rowcl_masked_select(get(), &x, &mask, out, count));
  }
  void flatnonzero(const Array &mask, const Array *out = nullptr,
                   const Array *count = nullptr) const {
    check(rowcl_flatnonzero(get(), &mask, out, count));
  }
  void compress(const Array &mask, const Array &x, int64_t axis, const Array *out = nullptr,
                const Array *count = nullptr) const {
    check(rowcl_compress(get(), &mask, &x, axis, out, count));
  }
  void gather_rows(const Array &src, const Array &index, const Array &out,
                   const RowOptions &options = {}) const {
    check(rowcl_gather_rows(get(), &src, &index, &out, &options));
  }
  void scatter_rows(const Array &dst, const Array &index, const Array &src,
                    const RowOptions &options = {}) const {
    check(rowcl_scatter_rows(get(), &dst, &index, &src, &options));
  }
  void copy_rows(const Array &dst, const Array &src, const RowOptions &options = {}) const {
    check(rowcl_copy_rows(get(), &dst, &src, &options));
  }
  void take_along_axis(const Array &x, const Array &index, int64_t axis, const Array &out) const {
    check(rowcl_take_along_axis(get(), &x, &index, axis, &out));
  }
  void put_along_axis(const Array &dst, const Array &index, const Array &src, int64_t axis,
                      Op op = Op::copy) const {
    check(rowcl_put_along_axis(get(), &dst, &index, &src, axis, static_cast<uint32_t>(op)));
  }
  void choice(int64_t n, bool replace, const Array *p, const Array &out,
              const SampleOptions &options = {}) const {
    check(rowcl_choice(get(), n, replace, p, &out, &options));
  }
  void permutation(int64_t n, const Array &out, const SampleOptions &options = {}) const {
    check(rowcl_permutation(get(), n, &out, &options));
  }
  void span_choice(const Array &starts, const Array &ends, bool replace, const Array *p,
                   const Array &out, const SampleOptions &options = {}) const {
    check(rowcl_span_choice(get(), &starts, &ends, replace, p, &out, &options));
  }
  void top_k(const Array &x, int64_t k, bool largest, const Array *values,
             const Array &index) const {
    check(rowcl_top_k(get(), &x, k, largest, values, &index));
  }
  void top_k_along(const Array &x, int64_t k, int64_t axis, bool largest, const Array *values,
                   const Array &index) const {
    check(rowcl_top_k_along(get(), &x, k, axis, largest, values, &index));
  }
  void sample_logits(const Array &logits, const Array &out, const Array *allowed = nullptr,
                     const Array *temperature = nullptr, const Array *top_k = nullptr,
                     const Array *top_p = nullptr, const Array *min_p = nullptr,
                     const Array *seeds = nullptr, const Array *starts = nullptr,
                     const SampleOptions &options = {}) const {
    check(rowcl_sample_logits(get(), &logits, &out, allowed, temperature, top_k, top_p, min_p,
          seeds, starts, &options));
  }
  void sample_logprobs(const Array &logits, const Array &out, const Array &logprobs,
                       const Array *allowed = nullptr, const Array *temperature = nullptr,
                       const Array *top_k = nullptr, const Array *top_p = nullptr,
                       const Array *min_p = nullptr, const Array *seeds = nullptr,
                       const Array *starts = nullptr, const SampleOptions &options = {}) const {
    check(rowcl_sample_logprobs(get(), &logits, &out, &logprobs, allowed, temperature, top_k, top_p,
          min_p, seeds, starts, &options));
  }
  void filter_logits(const Array &logits, const Array &out, const Array *allowed = nullptr,
                     const Array *temperature = nullptr, const Array *top_k = nullptr,
                     const Array *top_p = nullptr, const Array *min_p = nullptr) const {
    check(rowcl_filter_logits(get(), &logits, &out, allowed, temperature, top_k, top_p, min_p));
  }
  void penalize_logits(const Array &logits, const Array &history, const Array *repetition = nullptr,
                       const Array *presence = nullptr, const Array *frequency = nullptr) const {
    check(rowcl_penalize_logits(get(), &logits, &history, repetition, presence, frequency));
  }
  void span_reduce(const Array &x, const Array &starts, const Array &ends, Empty empty,
                   const Array &out, const Array *index = nullptr,
                   const SpanOptions &options = {}) const {
    check(rowcl_span_reduce(get(), &x, &starts, &ends, empty.as(out.dtype), &out, index, &options));
  }
  void span_reduce_grad(const Array &grad, const Array *x, const Array &starts, const Array &ends,
                        const Array &out, const SpanOptions &options = {}) const {
    check(rowcl_span_reduce_grad(get(), &grad, x, &starts, &ends, &out, &options));
  }
  void all_spans(const Array &x, int64_t max_width, const Array *lengths, Empty empty,
                 const Array &out, const AllSpansOptions &options = {}) const {
    check(rowcl_all_spans(get(), &x, max_width, lengths, empty.as(out.dtype), &out, &options));
  }
  void all_spans_grad(const Array &grad, const Array *x, int64_t max_width, const Array *lengths,
                      const Array &out, const AllSpansOptions &options = {}) const {
    check(rowcl_all_spans_grad(get(), &grad, x, max_width, lengths, &out, &options));
  }
  void span_bounds(int64_t length, int64_t min_width, int64_t max_width, const Array &starts,
                   const Array &ends) const {
    check(rowcl_span_bounds(get(), length, min_width, max_width, &starts, &ends));
  }
  void span_pool(const Array &x, const Array &starts, const Array &ends, const Array *index,
                 const Array *weights, const Array *scores, Empty empty, const Array &out,
                 const Array *winners = nullptr, const SpanOptions &options = {}) const {
    check(rowcl_span_pool(get(), &x, &starts, &ends, index, weights, scores, empty.as(out.dtype),
          &out, winners, &options));
  }
  void span_pool_grad(const Array &grad, const Array *x, const Array &starts, const Array &ends,
                      const Array *index = nullptr, const Array *weights = nullptr,
                      const Array *scores = nullptr, const Array *x_grad = nullptr,
                      const Array *factor_grad = nullptr, const SpanOptions &options = {}) const {
    check(rowcl_span_pool_grad(get(), &grad, x, &starts, &ends, index, weights, scores, x_grad,
          factor_grad, &options));
  }
  void all_spans_pool(const Array &x, int64_t max_width, const Array *lengths, const Array *scores,
                      Empty empty, const Array &out, const AllSpansOptions &options = {}) const {
    check(rowcl_all_spans_pool(get(), &x, max_width, lengths, scores, empty.as(out.dtype), &out,
          &options));
  }
  void all_spans_pool_grad(const Array &grad, const Array *x, int64_t max_width,
                           const Array *lengths = nullptr, const Array *scores = nullptr,
                           const Array *x_grad = nullptr, const Array *factor_grad = nullptr,
                           const AllSpansOptions &options = {}) const {
    check(rowcl_all_spans_pool_grad(get(), &grad, x, max_width, lengths, scores, x_grad,
          factor_grad, &options));
  }
  void span_softmax(const Array &x, const Array &starts, const Array &ends, const Array &out,
                    const SpanOptions &options = {}) const {
    check(rowcl_span_softmax(get(), &x, &starts, &ends, &out, &options));
  }
  void span_softmax_grad(const Array &grad, const Array &softmax, const Array &starts,
                         const Array &ends, const Array &out,
                         const SpanOptions &options = {}) const {
    check(rowcl_span_softmax_grad(get(), &grad, &softmax, &starts, &ends, &out, &options));
  }
  void group_reduce(const Array &x, const Array *ids, const rowcl_groups *groups,
                    const Array *index, const rowcl_groups *index_groups, const Array *weights,
                    const Array *scores, Empty empty, const Array &out,
                    const Array *winners = nullptr, const SpanOptions &options = {}) const {
    check(rowcl_group_reduce(get(), &x, ids, groups, index, index_groups, weights, scores,
          empty.as(out.dtype), &out, winners, &options));
  }
  void group_reduce_grad(const Array &grad, const Array *x, const Array *ids,
                         const rowcl_groups *groups, const Array *index,
                         const rowcl_groups *index_groups, const Array *weights = nullptr,
                         const Array *scores = nullptr, const Array *x_grad = nullptr,
                         const Array *factor_grad = nullptr,
                         const SpanOptions &options = {}) const {
    check(rowcl_group_reduce_grad(get(), &grad, x, ids, groups, index, index_groups, weights,
          scores, x_grad, factor_grad, &options));
  }
  void group_softmax(const Array &x, const Array *ids, const rowcl_groups *groups, int64_t count,
                     const Array &out, const SpanOptions &options = {}) const {
    check(rowcl_group_softmax(get(), &x, ids, groups, count, &out, &options));
  }
  void group_softmax_grad(const Array &grad, const Array &softmax, const Array *ids,
                          const rowcl_groups *groups, int64_t count, const Array &out,
                          const SpanOptions &options = {}) const {
    check(rowcl_group_softmax_grad(get(), &grad, &softmax, ids, groups, count, &out, &options));
  }
  // clang-format on
};

class Buffer : public detail::Handle<rowcl_buffer, rowcl_buffer_destroy> {
 public:
  using Handle::Handle;
  Buffer(const Context &ctx, int64_t size_bytes)
      : Handle(created(rowcl_buffer_create, ctx.get(), size_bytes)) {}

  // The shape, strides and type of `layout`, in this buffer.
  Array view(const Array &layout, int64_t byte_offset = 0) const {
    return rowcl_in_buffer(layout, get(), byte_offset);
  }
  void write(int64_t byte_offset, const void *host, int64_t size_bytes) const {
    check(rowcl_buffer_write(get(), byte_offset, host, size_bytes));
  }
  void read(int64_t byte_offset, void *host, int64_t size_bytes) const {
    check(rowcl_buffer_read(get(), byte_offset, host, size_bytes));
  }
};

class RowPlan : public detail::Handle<rowcl_row_plan, rowcl_row_plan_destroy> {
 public:
  using Handle::Handle;
  RowPlan(const Context &ctx, const Array &index, const std::vector<int64_t> &row_counts,
          uint32_t negative = ROWCL_NEGATIVE_ERROR)
      : Handle(created(rowcl_row_plan_create, ctx.get(), &index, row_counts.data(),
                       detail::count(row_counts), negative)) {}
  RowPlan(const Context &ctx, const Array &index, const std::vector<int64_t> &row_counts,
          Negative negative)
      : RowPlan(ctx, index, row_counts, static_cast<uint32_t>(negative)) {}

  void gather(const std::vector<Array> &srcs, const Array &out,
              const RowOptions &options = {}) const {
    check(rowcl_row_plan_gather(get(), srcs.data(), detail::count(srcs), &out, &options));
  }
  void scatter(const std::vector<Array> &dsts, const Array &src,
               const RowOptions &options = {}) const {
    check(rowcl_row_plan_scatter(get(), dsts.data(), detail::count(dsts), &src, &options));
  }
  std::string describe() const {
    const char *text = nullptr;
    check(rowcl_row_plan_describe(get(), &text));
    return text;
  }
};

// The group operations take its `get()`.
class Groups : public detail::Handle<rowcl_groups, rowcl_groups_destroy> {
 public:
  using Handle::Handle;
  Groups(const Context &ctx, const Array &ids, int64_t count = -1,
         Negative negative = Negative::error)
      : Handle(created(rowcl_groups_create, ctx.get(), &ids, count,
                       static_cast<uint32_t>(negative))) {}

  int64_t count() const {
    int64_t count = 0;
    check(rowcl_groups_count(get(), &count));
    return count;
  }
  void order(const Array &out) const { check(rowcl_groups_order(get(), &out)); }
  void offsets(const Array &out) const { check(rowcl_groups_offsets(get(), &out)); }
};

class Sampler : public detail::Handle<rowcl_sampler, rowcl_sampler_destroy> {
 public:
  using Handle::Handle;
  Sampler(const Context &ctx, const Array &p)
      : Handle(created(rowcl_sampler_create, ctx.get(), &p)) {}

  void draw(const Array &out, const SampleOptions &options = {}) const {
    check(rowcl_sampler_draw(get(), &out, &options));
  }
};

}  // namespace rowcl

#endif  // ROWCL_HPP
