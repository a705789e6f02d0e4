// rowcl for C++11: handles that own, and errors that throw. Apache-2.0.
// rowcl.h documents each operation. Arrays and options are its structs.

#ifndef ROWCL_HPP
#define ROWCL_HPP

#include <memory>
#include <stdexcept>
#include <string>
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

namespace detail {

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

// Each starts with its defaults.
using ContextOptions = detail::Options<rowcl_context_options, rowcl_context_options_init>;
using RowOptions = detail::Options<rowcl_row_options, rowcl_row_options_init>;
using SampleOptions = detail::Options<rowcl_sample_options, rowcl_sample_options_init>;
using SpanOptions = detail::Options<rowcl_span_options, rowcl_span_options_init>;
using AllSpansOptions = detail::Options<rowcl_all_spans_options, rowcl_all_spans_options_init>;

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
  rowcl_device_info info() const {
    rowcl_device_info info;
    check(rowcl_context_get_info(get(), &info, sizeof info));
    return info;
  }

  void where(const Array &cond, const Array &a, const Array &b, const Array &out) const {
    check(rowcl_where(get(), &cond, &a, &b, &out));
  }
  void assign_where(const Array &dst, const Array &cond, const Array &src) const {
    check(rowcl_assign_where(get(), &dst, &cond, &src));
  }
  void masked_scatter(const Array &dst, const Array &mask, const Array &src) const {
    check(rowcl_masked_scatter(get(), &dst, &mask, &src));
  }
  void masked_select(const Array &x, const Array &mask, const Array *out,
                     const Array *count) const {
    check(rowcl_masked_select(get(), &x, &mask, out, count));
  }
  void flatnonzero(const Array &mask, const Array *out, const Array *count) const {
    check(rowcl_flatnonzero(get(), &mask, out, count));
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

  void choice(int64_t n, bool replace, const Array *p, const Array &out,
              const SampleOptions &options = {}) const {
    check(rowcl_choice(get(), n, replace, p, &out, &options));
  }
  void permutation(int64_t n, const Array &out, const SampleOptions &options = {}) const {
    check(rowcl_permutation(get(), n, &out, &options));
  }

  void span_reduce(const Array &x, const Array &starts, const Array &ends, const void *empty,
                   const Array &out, const Array *index = nullptr,
                   const SpanOptions &options = {}) const {
    check(rowcl_span_reduce(get(), &x, &starts, &ends, empty, &out, index, &options));
  }
  void span_reduce_grad(const Array &grad, const Array *x, const Array &starts, const Array &ends,
                        const Array &out, const SpanOptions &options = {}) const {
    check(rowcl_span_reduce_grad(get(), &grad, x, &starts, &ends, &out, &options));
  }
  void all_spans(const Array &x, int64_t max_width, const Array *lengths, const void *empty,
                 const Array &out, const AllSpansOptions &options = {}) const {
    check(rowcl_all_spans(get(), &x, max_width, lengths, empty, &out, &options));
  }
  void all_spans_grad(const Array &grad, const Array *x, int64_t max_width, const Array *lengths,
                      const Array &out, const AllSpansOptions &options = {}) const {
    check(rowcl_all_spans_grad(get(), &grad, x, max_width, lengths, &out, &options));
  }
  void span_bounds(int64_t length, int64_t min_width, int64_t max_width, const Array &starts,
                   const Array &ends) const {
    check(rowcl_span_bounds(get(), length, min_width, max_width, &starts, &ends));
  }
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
