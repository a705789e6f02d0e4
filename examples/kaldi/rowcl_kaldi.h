// Runs the row and block commands of a Kaldi nnet3 computation on rowcl.
//
// This is the row layer of an OpenCL back end, not a whole one: the components and the matrix
// products still need their own. View() is the one place that says where a matrix lives. A back end
// that keeps matrices in OpenCL buffers returns rowcl_in_buffer(...) there.

#ifndef ROWCL_KALDI_H
#define ROWCL_KALDI_H

#include <algorithm>
#include <functional>
#include <optional>
#include <rowcl.hpp>
#include <vector>

#include "nnet3/nnet-computation.h"

namespace kaldi::nnet3 {

inline rowcl::Array View(const CuMatrixBase<BaseFloat> &matrix) {
  return rowcl_matrix(matrix.Data(), sizeof(BaseFloat) == 4 ? ROWCL_F32 : ROWCL_F64,
                      matrix.NumRows(), matrix.NumCols(), matrix.Stride());
}

// Made once for a computation, and run on the new matrices of each minibatch.
class RowclCommand {
 public:
  // As NnetComputer::GetSubMatrix.
  using SubMatrices = std::function<CuSubMatrix<BaseFloat>(int32)>;

  static bool Handles(CommandType type) { return type >= kMatrixCopy && type <= kAddRowRanges; }

  RowclCommand(const rowcl::Context &ctx, const NnetComputation &computation,
               const NnetComputation::Command &command)
      : ctx_(ctx), command_(command), others_{command.arg2} {
    if (Is({kCopyRows, kAddRows})) {
      const std::vector<int32> &rows = computation.indexes[command.arg3];
      Plan(computation, rowcl_vector(rows.data(), ROWCL_I32, rows.size()));
    } else if (Is({kAddRowRanges})) {
      ranges_ = computation.indexes_ranges[command.arg3];
    } else if (!Is({kMatrixCopy, kMatrixAdd})) {
      Pairs pairs = NumberMatrices(computation.indexes_multi[command.arg2]);
      Plan(computation, rowcl_matrix(pairs.data(), ROWCL_I32, pairs.size(), 2, 2));
    }
  }

  bool Adds() const {
    return Is({kMatrixAdd, kAddRows, kAddRowsMulti, kAddToRowsMulti, kAddRowRanges});
  }
  bool Scatters() const { return Is({kCopyToRowsMulti, kAddToRowsMulti}); }
  std::vector<int32> Written() const {
    return Scatters() ? others_ : std::vector<int32>{command_.arg1};
  }

  void Run(const SubMatrices &submatrix) const {
    // For these Kaldi takes alpha = 0 to mean "do nothing". rowcl would multiply by it.
    if (command_.alpha == 0 && (Adds() || Is({kCopyRows}))) return;
    rowcl::Array self = View(submatrix(command_.arg1));
    std::vector<rowcl::Array> others;
    for (int32 other : others_) others.push_back(View(submatrix(other)));
    if (Is({kAddRowRanges})) return AddRanges(others[0], self);

    rowcl::RowOptions options;
    options.op = Adds() ? ROWCL_OP_ADD : ROWCL_OP_COPY;
    options.alpha = command_.alpha;
    if (!plan_)
      ctx_.copy_rows(self, others[0], options);
    else if (Scatters())
      plan_->scatter(others, self, options);
    else
      plan_->gather(others, self, options);
  }

 private:
  using Pairs = std::vector<std::pair<int32, int32>>;

  bool Is(std::initializer_list<CommandType> types) const {
    return std::count(types.begin(), types.end(), command_.command_type) > 0;
  }

  // Kaldi's pairs name any submatrix of the computation. A plan's count from zero.
  Pairs NumberMatrices(Pairs pairs) {
    others_.clear();
    for (auto &[matrix, row] : pairs) {
      if (matrix < 0) continue;
      if (!std::count(others_.begin(), others_.end(), matrix)) others_.push_back(matrix);
      matrix = std::find(others_.begin(), others_.end(), matrix) - others_.begin();
    }
    return pairs;
  }

  // Kaldi's -1 gives zeros in a copy and is skipped elsewhere, which is ROWCL_NEGATIVE_ZERO.
  void Plan(const NnetComputation &computation, const rowcl::Array &index) {
    std::vector<int64_t> heights;
    for (int32 other : others_) heights.push_back(computation.submatrices[other].num_rows);
    plan_.emplace(ctx_, index, heights, ROWCL_NEGATIVE_ZERO);
  }

  void AddRanges(const rowcl::Array &src, const rowcl::Array &dst) const {
    rowcl::Array starts = rowcl_vector(ranges_.data(), ROWCL_I32, ranges_.size());
    starts.strides[0] = 2;
    rowcl::Array ends = starts;
    ends.byte_offset = sizeof(int32);
    rowcl::SpanOptions options;
    options.accumulate = 1;
    options.alpha = command_.alpha;
    ctx_.span_reduce(src, starts, ends, nullptr, dst, nullptr, options);
  }

  const rowcl::Context &ctx_;
  NnetComputation::Command command_;
  // The submatrices besides arg1.
  std::vector<int32> others_;
  std::optional<rowcl::RowPlan> plan_;
  Pairs ranges_;
};

}  // namespace kaldi::nnet3

#endif  // ROWCL_KALDI_H
