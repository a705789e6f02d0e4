// Kaldi's row and column methods, on rowcl. Link this before Kaldi's libraries, or preload it under
// programs that are already built. With CUDA, those that take an index run on Kaldi's stream, and
// those that take pointers stay Kaldi's.

#include <rowcl.hpp>

#include "cudamatrix/cu-array.h"
#include "cudamatrix/cu-matrix-lib.h"

#if HAVE_CUDA
#include <rowcl_cuda.h>
#endif

namespace kaldi {
namespace {

// Never destroyed, since other threads may be at work when the program exits.
const rowcl::Context &Rowcl() {
  static const auto *ctx = new rowcl::Context;
  return *ctx;
}

// Where Kaldi's arrays are, for the length of one call.
class Place {
 public:
#if HAVE_CUDA
  Place() : on_card_(CuDevice::Instantiate().Enabled()) {
    if (!on_card_) return;
    thread_local Watch watch;
    watch.Count();
  }
  const rowcl::Context *operator->() const { return on_card_ ? &Card() : &Rowcl(); }

  rowcl::Array operator()(const rowcl::Array &array) {
    if (!on_card_ || !array.host) return array;
    int64_t elements = 1;
    for (int i = 0; i < array.rank; i++) elements += (array.shape[i] - 1) * array.strides[i];
    rowcl_buffer *buffer;
    rowcl::check(rowcl_buffer_from_cuda_pointer(
        Card().get(), array.host, elements * (array.dtype == ROWCL_F64 ? 8 : 4), &buffer));
    return buffers_.emplace_back(buffer).view(array);
  }

 private:
  // All threads share it, and with it the loaded kernels. Each thread's calls go on its own stream.
  static const rowcl::Context &Card() {
    static const auto *ctx = new rowcl::Context([] {
      int card;
      CU_SAFE_CALL(cudaGetDevice(&card));
      rowcl::ContextOptions options;
      options.asynchronous = 1;
      rowcl_context *made;
      rowcl::check(rowcl_context_from_cuda_stream(card, cudaStreamPerThread, &options, &made));
      return made;
    }());
    return *ctx;
  }

  // No call waits, so a bad index is kept until somebody asks. A thread asks once in so many calls,
  // and as it ends.
  struct Watch {
    static constexpr int64_t kCallsBetweenLooks = 1024;
    int64_t calls = 0;

    void Count() {
      if (++calls % kCallsBetweenLooks == 0) Card().sync();
    }

    // At the program's exit the driver may be gone, so any other error means nothing here.
    ~Watch() {
      if (rowcl_context_sync(Card().get()) == ROWCL_ERROR_INDEX) KALDI_WARN << rowcl_last_error();
    }
  };

  bool on_card_;
  std::vector<rowcl::Buffer> buffers_;
#else
  const rowcl::Context *operator->() const { return &Rowcl(); }
  rowcl::Array operator()(const rowcl::Array &array) { return array; }
#endif
};

template <typename Real>
rowcl::Array Rows(const Real *first, int64_t rows, int64_t columns, int64_t stride) {
  return rowcl_matrix(first, sizeof(Real) == 4 ? ROWCL_F32 : ROWCL_F64, rows, columns, stride);
}

template <typename Real>
rowcl::Array View(const CuMatrixBase<Real> &matrix) {
  return Rows(matrix.Data(), matrix.NumRows(), matrix.NumCols(), matrix.Stride());
}

rowcl::Array View(const CuArrayBase<MatrixIndexT> &indexes) {
  return rowcl_vector(indexes.Data(), ROWCL_I32, indexes.Dim());
}

// Kaldi's -1 gives zeros in a copy, and is skipped elsewhere.
rowcl::RowOptions Options(uint32_t op, double alpha = 1, int axis = 0) {
  rowcl::RowOptions options;
  options.op = op, options.alpha = alpha, options.axis = axis;
  options.negative = ROWCL_NEGATIVE_ZERO;
  return options;
}

// Kaldi's empty matrices are 0 x 0, whatever the other's size, and a call that would fill one does
// nothing.
bool IsEmpty(const rowcl::Array &matrix) { return matrix.shape[0] == 0 || matrix.shape[1] == 0; }

// An empty one takes the length of `other`'s slices along `axis`.
rowcl::Array Beside(rowcl::Array matrix, const rowcl::Array &other, int64_t axis) {
  if (IsEmpty(matrix)) matrix.shape[axis] = 0, matrix.shape[1 - axis] = other.shape[1 - axis];
  return matrix;
}

void Gather(const rowcl::Array &src, const CuArrayBase<MatrixIndexT> &indexes,
            const rowcl::Array &dst, const rowcl::RowOptions &options) {
  if (IsEmpty(dst)) return;
  Place at;
  at->gather_rows(at(Beside(src, dst, options.axis)), at(View(indexes)), at(dst), options);
}

void SumRanges(const rowcl::Array &src, const CuArrayBase<Int32Pair> &ranges,
               const rowcl::Array &dst, int axis, bool accumulate) {
  if (IsEmpty(dst)) return;
  rowcl::Array starts = rowcl_vector(ranges.Data(), ROWCL_I32, ranges.Dim());
  starts.strides[0] = 2;
  rowcl::Array ends = starts;
  ends.host = (int32 *)starts.host + 1;
  rowcl::SpanOptions options;
  options.accumulate = accumulate, options.axis = axis, options.has_axis = 1;
  Place at;
  at->span_reduce(at(Beside(src, dst, axis)), at(starts), at(ends), nullptr, at(dst), nullptr,
                  options);
}

// Rows that pointers name lie in any allocations, but mostly in long runs that are evenly spaced.
// Each run is a matrix. `from_pointers` says which way they move.
template <typename Real, typename Pointer>
void MoveRuns(const CuMatrixBase<Real> &matrix, const CuArrayBase<Pointer> &pointers,
              bool from_pointers, const rowcl::RowOptions &options) {
  if (IsEmpty(View(matrix))) return;
  KALDI_ASSERT(pointers.Dim() == matrix.NumRows());
  const Pointer *rows = pointers.Data();
  const int64_t count = pointers.Dim(), width = matrix.NumCols();
  auto step_to = [&](int64_t row) {
    return (intptr_t(rows[row]) - intptr_t(rows[row - 1])) / intptr_t(sizeof(Real));
  };
  for (int64_t begin = 0, end; begin < count; begin = end) {
    int64_t step = 0;
    for (end = begin + 1; end < count && !rows[end] == !rows[begin]; end++) {
      if (end == begin + 1) step = step_to(end);
      if (step_to(end) != step || (!from_pointers && std::abs(step) < width)) break;
    }
    // Two rows may be of two allocations, and what lies between those is no array.
    if (end == begin + 2) end--;
    rowcl::Array own = Rows(matrix.RowData(begin), end - begin, width, matrix.Stride());
    rowcl::Array named = Rows(rows[begin], end - begin, width, step);
    const Real zero = 0;
    if (rows[begin])
      Rowcl().copy_rows(from_pointers ? own : named, from_pointers ? named : own, options);
    else if (from_pointers && options.op == ROWCL_OP_COPY)
      Rowcl().copy_rows(own, rowcl_scalar(&zero, own.dtype));
  }
}

}  // namespace

#define METHOD             \
  template <typename Real> \
  void CuMatrixBase<Real>::

METHOD CopyRows(const CuMatrixBase<Real> &src, const CuArrayBase<MatrixIndexT> &indexes) {
  Gather(View(src), indexes, View(*this), Options(ROWCL_OP_COPY));
}

// Kaldi's BLAS takes alpha = 0 to mean "do nothing", where rowcl would multiply by it.
METHOD AddRows(Real alpha, const CuMatrixBase<Real> &src,
               const CuArrayBase<MatrixIndexT> &indexes) {
  if (alpha != 0) Gather(View(src), indexes, View(*this), Options(ROWCL_OP_ADD, alpha));
}

METHOD MulRows(const CuMatrixBase<Real> &src, const CuArrayBase<MatrixIndexT> &indexes) {
  Gather(View(src), indexes, View(*this), Options(ROWCL_OP_MUL));
}

METHOD AddToRows(Real alpha, const CuArrayBase<MatrixIndexT> &indexes,
                 CuMatrixBase<Real> *dst) const {
  if (alpha == 0 || IsEmpty(View(*this))) return;
  Place at;
  at->scatter_rows(at(Beside(View(*dst), View(*this), 0)), at(View(indexes)), at(View(*this)),
                   Options(ROWCL_OP_ADD, alpha));
}

METHOD CopyCols(const CuMatrixBase<Real> &src, const CuArrayBase<MatrixIndexT> &indexes) {
  Gather(View(src), indexes, View(*this), Options(ROWCL_OP_COPY, 1, 1));
}

METHOD AddCols(const CuMatrixBase<Real> &src, const CuArrayBase<MatrixIndexT> &indexes) {
  Gather(View(src), indexes, View(*this), Options(ROWCL_OP_ADD, 1, 1));
}

METHOD AddRowRanges(const CuMatrixBase<Real> &src, const CuArrayBase<Int32Pair> &ranges) {
  SumRanges(View(src), ranges, View(*this), 0, true);
}

METHOD SumColumnRanges(const CuMatrixBase<Real> &src, const CuArrayBase<Int32Pair> &ranges) {
  SumRanges(View(src), ranges, View(*this), 1, false);
}

#if !HAVE_CUDA
METHOD CopyRows(const CuArrayBase<const Real *> &src) {
  MoveRuns(*this, src, true, Options(ROWCL_OP_COPY));
}

METHOD AddRows(Real alpha, const CuArrayBase<const Real *> &src) {
  if (alpha != 0) MoveRuns(*this, src, true, Options(ROWCL_OP_ADD, alpha));
}

METHOD CopyToRows(const CuArrayBase<Real *> &dst) const {
  MoveRuns(*this, dst, false, Options(ROWCL_OP_COPY));
}

METHOD AddToRows(Real alpha, const CuArrayBase<Real *> &dst) const {
  if (alpha != 0) MoveRuns(*this, dst, false, Options(ROWCL_OP_ADD, alpha));
}
#endif

// Of the other methods only the inline ones are defined here, and those are the same as Kaldi's.
template class CuMatrixBase<float>;
template class CuMatrixBase<double>;

}  // namespace kaldi
