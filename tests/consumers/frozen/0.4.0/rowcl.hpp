// rowcl for C++11: handles that own, and errors that throw. Apache-2.0.
// rowcl.h documents each operation. Arrays and options are its structs.

#ifndef ROWCL_HPP
#define ROWCL_HPP

#include <cmath>
#include <complex>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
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
  count = ROWCL_OP_COUNT,
  first = ROWCL_OP_FIRST,
  last = ROWCL_OP_LAST,
};
enum class Negative : uint32_t {
  error = ROWCL_NEGATIVE_ERROR,
  wrap = ROWCL_NEGATIVE_WRAP,
  skip = ROWCL_NEGATIVE_SKIP,
  zero = ROWCL_NEGATIVE_ZERO,
};
enum class Layout : uint32_t { packed = ROWCL_LAYOUT_PACKED, padded = ROWCL_LAYOUT_PADDED };

namespace detail {

template <bool condition>
using If = typename std::enable_if<condition, int>::type;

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

// Options whose `axis` sets `has_axis` when it is assigned to.
template <class Struct, rowcl_status (*init)(Struct *, size_t)>
struct OptionsWithAxis : Options<Struct, init> {
  class Axis {
   public:
    explicit Axis(Struct *options) : options_(options) {}
    Axis(const Axis &) = default;
    operator int32_t() const { return options_->axis; }
    Axis &operator=(const Axis &other) { return *this = static_cast<int32_t>(other); }
    Axis &operator=(int32_t value) {
      options_->axis = value;
      options_->has_axis = 1;
      return *this;
    }

   private:
    Struct *options_;
  };

  OptionsWithAxis() {}
  OptionsWithAxis(const OptionsWithAxis &other) : Options<Struct, init>(other) {}
  OptionsWithAxis &operator=(const OptionsWithAxis &other) {
    Struct::operator=(other);
    return *this;
  }

  Axis axis{this};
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

// A view of const elements. It can be any input, and does not compile as an output.
struct ConstArray : Array {
  ConstArray(const Array &array) : Array(array) {}
};

// What `view` and `scalar` make of a temporary: an input that keeps its elements alive. Hold it in
// an `auto`, since an `Array` that is copied from it would not keep them.
class Owned {
 public:
  Owned(std::shared_ptr<const void> elements, const Array &array)
      : elements_(std::move(elements)), array_(array) {}
  operator const ConstArray &() const & { return array_; }
  operator const ConstArray &() const && = delete;
  // For an argument that may be null.
  const ConstArray *operator&() const { return &array_; }

 private:
  std::shared_ptr<const void> elements_;
  ConstArray array_;
};

// The types of parameters. Each converts from an `Array`, or a pointer to one, for the length of a
// call.
class In {
 public:
  In(const Array &array) : array_(&array) {}
  In(const Owned &owned) : array_(&owned) {}
  const Array *get() const { return array_; }

 private:
  const Array *array_;
};

class Out {
 public:
  Out(const Array &array) : array_(&array) {}
  Out(const ConstArray &) = delete;
  const Array *get() const { return array_; }

 private:
  const Array *array_;
};

class OptionalOut {
 public:
  OptionalOut(const Array *array) : array_(array) {}
  template <class T, detail::If<std::is_same<T, ConstArray>::value> = 0>
  OptionalOut(const T *) = delete;
  const Array *get() const { return array_; }

 private:
  const Array *array_;
};

namespace detail {

template <class T>
using ViewOf = typename std::conditional<std::is_const<T>::value, ConstArray, Array>::type;

template <class Items>
using Element = typename std::remove_pointer<decltype(std::declval<Items &>().data())>::type;

// Whether `Items &&` is a temporary container. A span is not one: its elements stay writable when
// it is const.
template <class Items, class Plain = typename std::decay<Items>::type>
constexpr bool is_temporary() {
  return !std::is_lvalue_reference<Items>::value &&
         !std::is_same<Element<Plain>, Element<const Plain>>::value;
}

template <class Parameter>
std::vector<Array> arrays(std::initializer_list<Parameter> list) {
  std::vector<Array> all;
  for (const Parameter &each : list) all.push_back(*each.get());
  return all;
}

}  // namespace detail

// Views of host memory, whose type follows from the pointer's.
template <class T>
detail::ViewOf<T> view(T *data, int64_t count) {
  return rowcl_vector(data, detail::type_of(static_cast<const T *>(data)), count);
}
template <class T>
detail::ViewOf<T> view(T *data, int64_t rows, int64_t columns, int64_t row_stride) {
  return rowcl_matrix(data, detail::type_of(static_cast<const T *>(data)), rows, columns,
                      row_stride);
}
template <class T>
detail::ViewOf<T> view(T *data, int64_t rows, int64_t columns) {
  return view(data, rows, columns, columns);
}
// Of a std::vector, a std::array or a span.
template <class Items, class T = detail::Element<Items>,
          detail::If<!detail::is_temporary<Items>()> = 0>
detail::ViewOf<T> view(Items &&items) {
  return view(items.data(), static_cast<int64_t>(items.size()));
}
template <class Items, class = detail::Element<Items>,
          detail::If<detail::is_temporary<Items>()> = 0>
Owned view(Items &&items) {
  const auto kept = std::make_shared<const Items>(std::forward<Items>(items));
  return Owned(kept, view(*kept));
}
template <class T>
Array scalar(T &value) {
  return rowcl_scalar(&value, detail::type_of(static_cast<const T *>(&value)));
}
template <class T>
ConstArray scalar(const T &value) {
  return rowcl_scalar(&value, detail::type_of(&value));
}
template <class T>
Owned scalar(const T &&value) {
  const auto kept = std::make_shared<const T>(value);
  return Owned(kept, scalar(*kept));
}

// What an empty span gives; nullptr for the default. A number, or a pointer to one, is converted to
// the output's type. A pointer to an integer of the output's size, or to a class such as a half, is
// to the element's bits, and so is a `void *`.
class Empty {
 public:
  Empty(const void *element = nullptr) : bits_(element) {}
  // A long comes here by a conversion. So NULL and 0L, which are both a number and a null pointer,
  // do not compile.
  Empty(long long value) { set(value); }
  template <class T, detail::If<std::is_arithmetic<T>::value && !std::is_same<T, long>::value> = 0>
  Empty(T value) {
    set(value);
  }
  template <class T, detail::If<std::is_arithmetic<T>::value> = 0>
  Empty(const T *element) : bits_(element), bits_size_(std::is_integral<T>::value ? sizeof(T) : 0) {
    if (element) set(*element);
  }
  template <class T, detail::If<std::is_class<T>::value> = 0>
  Empty(const T *element) : bits_(element), bits_size_(sizeof(T)) {
    static_assert(sizeof(T) <= 16, "empty is one number, and not an array");
  }

  const void *as(uint32_t dtype) {
    static const size_t sizes[] = {0, 1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 8, 16};
    // The call is about to refuse any other type.
    if (dtype < ROWCL_BOOL || dtype > ROWCL_C128) return nullptr;
    if (sizes[dtype] == bits_size_) return bits_;
    if (!has_value_ && bits_ && bits_size_)
      throw Error(ROWCL_ERROR_TYPE, "empty points to an element of another size than out's");
    if (!has_value_) return bits_;
    if (dtype == ROWCL_F64 || dtype == ROWCL_C128) return stored(value_);
    if (dtype == ROWCL_F32 || dtype == ROWCL_C64) return stored(static_cast<float>(value_));
    if (dtype >= ROWCL_F16) return stored(detail::to_half(value_, dtype == ROWCL_F16 ? 10 : 7));
    const bool is_signed = dtype % 2 == ROWCL_I8 % 2;
    const size_t bits = dtype == ROWCL_BOOL ? 1 : 8 * sizes[dtype] - is_signed;
    const uint64_t largest = ~uint64_t(0) >> (64 - bits);
    const bool fits = value_ < 0 ? is_signed && ~whole_ <= largest : whole_ <= largest;
    if (!is_whole_ || !fits)
      throw Error(ROWCL_ERROR_VALUE, "empty does not fit the integer type of out");
    // The low bytes come first.
    return stored(whole_);
  }

 private:
  template <class T>
  void set(T value) {
    has_value_ = true;
    value_ = static_cast<double>(value);
    const bool is_in_range = value_ >= -std::ldexp(1, 63) && value_ < std::ldexp(1, 64);
    is_whole_ = std::is_integral<T>::value || (is_in_range && !(std::floor(value_) < value_));
    if (is_whole_)
      whole_ = value_ < 0 ? static_cast<uint64_t>(static_cast<int64_t>(value))
                          : static_cast<uint64_t>(value);
  }

  template <class T>
  const void *stored(T element) {
    std::memset(room_, 0, sizeof room_);
    return std::memcpy(room_, &element, sizeof element);
  }

  const void *bits_ = nullptr;
  size_t bits_size_ = 0;
  bool has_value_ = false;
  double value_ = 0;
  // A double cannot hold every integer, so those are kept in two's complement as well.
  bool is_whole_ = false;
  uint64_t whole_ = 0;
  uint64_t room_[2] = {0, 0};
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

struct SpanOptions : detail::OptionsWithAxis<rowcl_span_options, rowcl_span_options_init> {
  SpanOptions() {}
  SpanOptions(Op chosen) { op = static_cast<uint32_t>(chosen); }
};

struct AllSpansOptions
    : detail::OptionsWithAxis<rowcl_all_spans_options, rowcl_all_spans_options_init> {
  AllSpansOptions() {}
  AllSpansOptions(Op chosen, Layout laid_out = Layout::packed) {
    op = static_cast<uint32_t>(chosen);
    layout = static_cast<uint32_t>(laid_out);
  }
};

struct ScanOptions : detail::OptionsWithAxis<rowcl_scan_options, rowcl_scan_options_init> {
  ScanOptions() {}
  ScanOptions(Op chosen) { op = static_cast<uint32_t>(chosen); }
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
  void where(In cond, In a, In b, Out out) const {
    check(rowcl_where(get(), cond.get(), a.get(), b.get(), out.get()));
  }
  void assign_where(Out dst, In cond, In src) const {
    check(rowcl_assign_where(get(), dst.get(), cond.get(), src.get()));
  }
  void masked_scatter(Out dst, In mask, In src) const {
    check(rowcl_masked_scatter(get(), dst.get(), mask.get(), src.get()));
  }
  void masked_select(In x, In mask, OptionalOut out = nullptr, OptionalOut count = nullptr) const {
    check(rowcl_masked_select(get(), x.get(), mask.get(), out.get(), count.get()));
  }
  void flatnonzero(In mask, OptionalOut out = nullptr, OptionalOut count = nullptr) const {
    check(rowcl_flatnonzero(get(), mask.get(), out.get(), count.get()));
  }
  void compress(In mask, In x, int64_t axis, OptionalOut out = nullptr,
                OptionalOut count = nullptr) const {
    check(rowcl_compress(get(), mask.get(), x.get(), axis, out.get(), count.get()));
  }
  void gather_rows(In src, In index, Out out, const RowOptions &options = {}) const {
    check(rowcl_gather_rows(get(), src.get(), index.get(), out.get(), &options));
  }
  void scatter_rows(Out dst, In index, In src, const RowOptions &options = {}) const {
    check(rowcl_scatter_rows(get(), dst.get(), index.get(), src.get(), &options));
  }
  void copy_rows(Out dst, In src, const RowOptions &options = {}) const {
    check(rowcl_copy_rows(get(), dst.get(), src.get(), &options));
  }
  void take_along_axis(In x, In index, int64_t axis, Out out) const {
    check(rowcl_take_along_axis(get(), x.get(), index.get(), axis, out.get()));
  }
  void put_along_axis(Out dst, In index, In src, int64_t axis, Op op = Op::copy) const {
    check(rowcl_put_along_axis(get(), dst.get(), index.get(), src.get(), axis,
          static_cast<uint32_t>(op)));
  }
  void choice(int64_t n, bool replace, const Array *p, Out out,
              const SampleOptions &options = {}) const {
    check(rowcl_choice(get(), n, replace, p, out.get(), &options));
  }
  void permutation(int64_t n, Out out, const SampleOptions &options = {}) const {
    check(rowcl_permutation(get(), n, out.get(), &options));
  }
  void span_choice(In starts, In ends, bool replace, const Array *p, Out out,
                   const SampleOptions &options = {}) const {
    check(rowcl_span_choice(get(), starts.get(), ends.get(), replace, p, out.get(), &options));
  }
  void top_k(In x, int64_t k, bool largest, OptionalOut values, Out index) const {
    check(rowcl_top_k(get(), x.get(), k, largest, values.get(), index.get()));
  }
  void top_k_along(In x, int64_t k, int64_t axis, bool largest, OptionalOut values,
                   Out index) const {
    check(rowcl_top_k_along(get(), x.get(), k, axis, largest, values.get(), index.get()));
  }
  void sample_logits(In logits, Out out, const Array *allowed = nullptr,
                     const Array *temperature = nullptr, const Array *top_k = nullptr,
                     const Array *top_p = nullptr, const Array *min_p = nullptr,
                     const Array *seeds = nullptr, const Array *starts = nullptr,
                     const SampleOptions &options = {}) const {
    check(rowcl_sample_logits(get(), logits.get(), out.get(), allowed, temperature, top_k, top_p,
          min_p, seeds, starts, &options));
  }
  void sample_logprobs(In logits, Out out, Out logprobs, const Array *allowed = nullptr,
                       const Array *temperature = nullptr, const Array *top_k = nullptr,
                       const Array *top_p = nullptr, const Array *min_p = nullptr,
                       const Array *seeds = nullptr, const Array *starts = nullptr,
                       const SampleOptions &options = {}) const {
    check(rowcl_sample_logprobs(get(), logits.get(), out.get(), logprobs.get(), allowed,
          temperature, top_k, top_p, min_p, seeds, starts, &options));
  }
  void filter_logits(In logits, Out out, const Array *allowed = nullptr,
                     const Array *temperature = nullptr, const Array *top_k = nullptr,
                     const Array *top_p = nullptr, const Array *min_p = nullptr) const {
    check(rowcl_filter_logits(get(), logits.get(), out.get(), allowed, temperature, top_k, top_p,
          min_p));
  }
  void penalize_logits(Out logits, In history, const Array *repetition = nullptr,
                       const Array *presence = nullptr, const Array *frequency = nullptr) const {
    check(rowcl_penalize_logits(get(), logits.get(), history.get(), repetition, presence,
          frequency));
  }
  void span_reduce(In x, In starts, In ends, Empty empty, Out out, OptionalOut index = nullptr,
                   const SpanOptions &options = {}) const {
    check(rowcl_span_reduce(get(), x.get(), starts.get(), ends.get(), empty.as(out.get()->dtype),
          out.get(), index.get(), &options));
  }
  void span_reduce_grad(In grad, const Array *x, In starts, In ends, Out out,
                        const SpanOptions &options = {}) const {
    check(rowcl_span_reduce_grad(get(), grad.get(), x, starts.get(), ends.get(), out.get(),
          &options));
  }
  void all_spans(In x, int64_t max_width, const Array *lengths, Empty empty, Out out,
                 const AllSpansOptions &options = {}) const {
    check(rowcl_all_spans(get(), x.get(), max_width, lengths, empty.as(out.get()->dtype), out.get(),
          &options));
  }
  void all_spans_grad(In grad, const Array *x, int64_t max_width, const Array *lengths, Out out,
                      const AllSpansOptions &options = {}) const {
    check(rowcl_all_spans_grad(get(), grad.get(), x, max_width, lengths, out.get(), &options));
  }
  void span_bounds(int64_t length, int64_t min_width, int64_t max_width, Out starts,
                   Out ends) const {
    check(rowcl_span_bounds(get(), length, min_width, max_width, starts.get(), ends.get()));
  }
  void span_pool(In x, In starts, In ends, const Array *index, const Array *weights,
                 const Array *scores, Empty empty, Out out, OptionalOut winners = nullptr,
                 const SpanOptions &options = {}) const {
    check(rowcl_span_pool(get(), x.get(), starts.get(), ends.get(), index, weights, scores,
          empty.as(out.get()->dtype), out.get(), winners.get(), &options));
  }
  void span_pool_grad(In grad, const Array *x, In starts, In ends, const Array *index = nullptr,
                      const Array *weights = nullptr, const Array *scores = nullptr,
                      OptionalOut x_grad = nullptr, OptionalOut factor_grad = nullptr,
                      const SpanOptions &options = {}) const {
    check(rowcl_span_pool_grad(get(), grad.get(), x, starts.get(), ends.get(), index, weights,
          scores, x_grad.get(), factor_grad.get(), &options));
  }
  void all_spans_pool(In x, int64_t max_width, const Array *lengths, const Array *scores,
                      Empty empty, Out out, const AllSpansOptions &options = {}) const {
    check(rowcl_all_spans_pool(get(), x.get(), max_width, lengths, scores,
          empty.as(out.get()->dtype), out.get(), &options));
  }
  void all_spans_pool_grad(In grad, const Array *x, int64_t max_width,
                           const Array *lengths = nullptr, const Array *scores = nullptr,
                           OptionalOut x_grad = nullptr, OptionalOut factor_grad = nullptr,
                           const AllSpansOptions &options = {}) const {
    check(rowcl_all_spans_pool_grad(get(), grad.get(), x, max_width, lengths, scores, x_grad.get(),
          factor_grad.get(), &options));
  }
  void span_softmax(In x, In starts, In ends, Out out, const SpanOptions &options = {}) const {
    check(rowcl_span_softmax(get(), x.get(), starts.get(), ends.get(), out.get(), &options));
  }
  void span_softmax_grad(In grad, In softmax, In starts, In ends, Out out,
                         const SpanOptions &options = {}) const {
    check(rowcl_span_softmax_grad(get(), grad.get(), softmax.get(), starts.get(), ends.get(),
          out.get(), &options));
  }
  void group_reduce(In x, const Array *ids, const rowcl_groups *groups, const Array *index,
                    const rowcl_groups *index_groups, const Array *weights, const Array *scores,
                    Empty empty, Out out, OptionalOut winners = nullptr,
                    const SpanOptions &options = {}) const {
    check(rowcl_group_reduce(get(), x.get(), ids, groups, index, index_groups, weights, scores,
          empty.as(out.get()->dtype), out.get(), winners.get(), &options));
  }
  void group_reduce_grad(In grad, const Array *x, const Array *ids, const rowcl_groups *groups,
                         const Array *index, const rowcl_groups *index_groups,
                         const Array *weights = nullptr, const Array *scores = nullptr,
                         OptionalOut x_grad = nullptr, OptionalOut factor_grad = nullptr,
                         const SpanOptions &options = {}) const {
    check(rowcl_group_reduce_grad(get(), grad.get(), x, ids, groups, index, index_groups, weights,
          scores, x_grad.get(), factor_grad.get(), &options));
  }
  void group_softmax(In x, const Array *ids, const rowcl_groups *groups, int64_t count, Out out,
                     const SpanOptions &options = {}) const {
    check(rowcl_group_softmax(get(), x.get(), ids, groups, count, out.get(), &options));
  }
  void group_softmax_grad(In grad, In softmax, const Array *ids, const rowcl_groups *groups,
                          int64_t count, Out out, const SpanOptions &options = {}) const {
    check(rowcl_group_softmax_grad(get(), grad.get(), softmax.get(), ids, groups, count, out.get(),
          &options));
  }
  void scatter_groups(Out dst, const rowcl_groups *groups, In src,
                      const RowOptions &options = {}) const {
    check(rowcl_scatter_groups(get(), dst.get(), groups, src.get(), &options));
  }
  void gather_groups(In src, const rowcl_groups *groups, Out out,
                     const RowOptions &options = {}) const {
    check(rowcl_gather_groups(get(), src.get(), groups, out.get(), &options));
  }
  void span_scan(In x, In starts, In ends, Out out, const ScanOptions &options = {}) const {
    check(rowcl_span_scan(get(), x.get(), starts.get(), ends.get(), out.get(), &options));
  }
  void span_scan_grad(In grad, const Array *x, In starts, In ends, Out out,
                      const ScanOptions &options = {}) const {
    check(rowcl_span_scan_grad(get(), grad.get(), x, starts.get(), ends.get(), out.get(),
          &options));
  }
  void group_scan(In x, const Array *ids, const rowcl_groups *groups, int64_t count, Out out,
                  const ScanOptions &options = {}) const {
    check(rowcl_group_scan(get(), x.get(), ids, groups, count, out.get(), &options));
  }
  void group_scan_grad(In grad, const Array *x, const Array *ids, const rowcl_groups *groups,
                       int64_t count, Out out, const ScanOptions &options = {}) const {
    check(rowcl_group_scan_grad(get(), grad.get(), x, ids, groups, count, out.get(), &options));
  }
  void span_top_k(In x, In starts, In ends, int64_t k, bool largest, Out values,
                  Out positions) const {
    check(rowcl_span_top_k(get(), x.get(), starts.get(), ends.get(), k, largest, values.get(),
          positions.get()));
  }
  void group_top_k(In x, const Array *ids, const rowcl_groups *groups, Negative negative, int64_t k,
                   bool largest, Out values, Out positions) const {
    check(rowcl_group_top_k(get(), x.get(), ids, groups, static_cast<uint32_t>(negative), k,
          largest, values.get(), positions.get()));
  }
  void embedding_bag(In x, In index, In offsets, int64_t padding, const Array *weights, Out out,
                     const SpanOptions &options = {}) const {
    check(rowcl_embedding_bag(get(), x.get(), index.get(), offsets.get(), padding, weights,
          out.get(), &options));
  }
  void embedding_bag_grad(In grad, const Array *x, In index, In offsets, int64_t padding,
                          const Array *weights = nullptr, OptionalOut x_grad = nullptr,
                          OptionalOut factor_grad = nullptr,
                          const SpanOptions &options = {}) const {
    check(rowcl_embedding_bag_grad(get(), grad.get(), x, index.get(), offsets.get(), padding,
          weights, x_grad.get(), factor_grad.get(), &options));
  }
  void where_output(In cond, In a, In b, Array &result) const {
    check(rowcl_where_output(get(), cond.get(), a.get(), b.get(), &result));
  }
  void gather_rows_output(In src, In index, Array &result, const RowOptions &options = {}) const {
    check(rowcl_gather_rows_output(get(), src.get(), index.get(), &result, &options));
  }
  void take_along_axis_output(In x, In index, int64_t axis, Array &result) const {
    check(rowcl_take_along_axis_output(get(), x.get(), index.get(), axis, &result));
  }
  void span_reduce_output(In x, In starts, In ends, const Array *weights, Array &result,
                          const SpanOptions &options = {}) const {
    check(rowcl_span_reduce_output(get(), x.get(), starts.get(), ends.get(), weights, &result,
          &options));
  }
  void all_spans_output(In x, int64_t max_width, Array &result,
                        const AllSpansOptions &options = {}) const {
    check(rowcl_all_spans_output(get(), x.get(), max_width, &result, &options));
  }
  void group_reduce_output(In x, const Array *ids, const rowcl_groups *groups, int64_t count,
                           const Array *weights, Array &result,
                           const SpanOptions &options = {}) const {
    check(rowcl_group_reduce_output(get(), x.get(), ids, groups, count, weights, &result,
          &options));
  }
  // clang-format on
};

class Buffer : public detail::Handle<rowcl_buffer, rowcl_buffer_destroy> {
 public:
  using Handle::Handle;
  Buffer(const Context &ctx, int64_t size_bytes)
      : Handle(created(rowcl_buffer_create, ctx.get(), size_bytes)) {}

  // The shape, strides and type of `layout`, in this buffer.
  Array view(In layout, int64_t byte_offset = 0) const {
    return rowcl_in_buffer(*layout.get(), get(), byte_offset);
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
  RowPlan(const Context &ctx, In index, const std::vector<int64_t> &row_counts,
          uint32_t negative = ROWCL_NEGATIVE_ERROR)
      : Handle(created(rowcl_row_plan_create, ctx.get(), index.get(), row_counts.data(),
                       detail::count(row_counts), negative)) {}
  RowPlan(const Context &ctx, In index, const std::vector<int64_t> &row_counts, Negative negative)
      : RowPlan(ctx, index, row_counts, static_cast<uint32_t>(negative)) {}

  void gather(const std::vector<Array> &srcs, Out out, const RowOptions &options = {}) const {
    check(rowcl_row_plan_gather(get(), srcs.data(), detail::count(srcs), out.get(), &options));
  }
  void gather(std::initializer_list<In> srcs, Out out, const RowOptions &options = {}) const {
    gather(detail::arrays(srcs), out, options);
  }
  void scatter(const std::vector<Array> &dsts, In src, const RowOptions &options = {}) const {
    check(rowcl_row_plan_scatter(get(), dsts.data(), detail::count(dsts), src.get(), &options));
  }
  void scatter(std::initializer_list<Out> dsts, In src, const RowOptions &options = {}) const {
    scatter(detail::arrays(dsts), src, options);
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
  Groups(const Context &ctx, In ids, int64_t count = -1, Negative negative = Negative::error)
      : Handle(created(rowcl_groups_create, ctx.get(), ids.get(), count,
                       static_cast<uint32_t>(negative))) {}

  int64_t count() const {
    int64_t count = 0;
    check(rowcl_groups_count(get(), &count));
    return count;
  }
  void order(Out out) const { check(rowcl_groups_order(get(), out.get())); }
  void offsets(Out out) const { check(rowcl_groups_offsets(get(), out.get())); }
};

class Sampler : public detail::Handle<rowcl_sampler, rowcl_sampler_destroy> {
 public:
  using Handle::Handle;
  Sampler(const Context &ctx, In p) : Handle(created(rowcl_sampler_create, ctx.get(), p.get())) {}

  void draw(Out out, const SampleOptions &options = {}) const {
    check(rowcl_sampler_draw(get(), out.get(), &options));
  }
};

}  // namespace rowcl

#endif  // ROWCL_HPP
