// Runs the row and block commands of a Kaldi nnet3 computation on rowcl.
//
// This is the row layer of an OpenCL back end, not a whole one: the components and the matrix
// products still need their own. View() is the one place that says where a matrix lives. A back end
// that keeps matrices in OpenCL buffers returns rowcl_in_buffer(...) there.

#ifndef ROWCL_KALDI_H
#define ROWCL_KALDI_H

#include <algorithm>
#include <functional>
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
      AddPlan(computation, others_, rowcl_vector(rows.data(), ROWCL_I32, rows.size()));
    } else if (Is({kAddRowRanges})) {
      ranges_ = computation.indexes_ranges[command.arg3];
    } else if (!Is({kMatrixCopy, kMatrixAdd})) {
      PlanPairs(computation, computation.indexes_multi[command.arg2]);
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
    if (command_.alpha == 0 && (Adds() || Is({kCopyRows, kCopyRowsMulti}))) return;
    rowcl::Array self = View(submatrix(command_.arg1));
    if (Is({kAddRowRanges})) return AddRanges(View(submatrix(others_[0])), self);

    rowcl::RowOptions options;
    options.op = Adds() ? ROWCL_OP_ADD : ROWCL_OP_COPY;
    options.alpha = command_.alpha;
    if (plans_.empty()) return ctx_.copy_rows(self, View(submatrix(others_[0])), options);
    for (const auto &[plan, submatrices] : plans_) {
      std::vector<rowcl::Array> others;
      for (int32 other : submatrices) others.push_back(View(submatrix(other)));
      Scatters() ? plan.scatter(others, self, options) : plan.gather(others, self, options);
    }
  }

 private:
  using Pairs = std::vector<std::pair<int32, int32>>;

  bool Is(std::initializer_list<CommandType> types) const {
    return std::count(types.begin(), types.end(), command_.command_type) > 0;
  }

  static bool Overlap(const NnetComputation::SubMatrixInfo &a,
                      const NnetComputation::SubMatrixInfo &b) {
    return a.matrix_index == b.matrix_index && a.row_offset < b.row_offset + b.num_rows &&
           b.row_offset < a.row_offset + a.num_rows && a.col_offset < b.col_offset + b.num_cols &&
           b.col_offset < a.col_offset + a.num_cols;
  }

  // Kaldi lets destinations overlap, as long as the rows that it names are distinct. Those of one
  // plan may not, so each joins the first set of submatrices that it stays clear of.
  void PlanPairs(const NnetComputation &computation, const Pairs &pairs) {
    std::vector<std::vector<int32>> sets(1);
    others_.clear();
    for (const auto &pair : pairs) {
      if (pair.first < 0 || std::count(others_.begin(), others_.end(), pair.first)) continue;
      others_.push_back(pair.first);
      auto clashes = [&](int32 other) {
        return Scatters() &&
               Overlap(computation.submatrices[other], computation.submatrices[pair.first]);
      };
      auto set = sets.begin();
      while (set != sets.end() && std::any_of(set->begin(), set->end(), clashes)) ++set;
      (set == sets.end() ? sets.emplace_back() : *set).push_back(pair.first);
    }
    for (const std::vector<int32> &set : sets) {
      // Kaldi's pairs name any submatrix of the computation. A plan's count from zero.
      Pairs numbered = pairs;
      for (auto &pair : numbered) {
        auto found = std::find(set.begin(), set.end(), pair.first);
        pair.first = found == set.end() ? -1 : found - set.begin();
      }
      AddPlan(computation, set, rowcl_matrix(numbered.data(), ROWCL_I32, numbered.size(), 2, 2));
    }
  }

  // Kaldi's -1 gives zeros in a copy and is skipped elsewhere, which is ROWCL_NEGATIVE_ZERO.
  void AddPlan(const NnetComputation &computation, const std::vector<int32> &submatrices,
               const rowcl::Array &index) {
    std::vector<int64_t> heights;
    for (int32 other : submatrices) heights.push_back(computation.submatrices[other].num_rows);
    plans_.emplace_back(rowcl::RowPlan(ctx_, index, heights, ROWCL_NEGATIVE_ZERO), submatrices);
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
  // Each with the submatrices that it runs on.
  std::vector<std::pair<rowcl::RowPlan, std::vector<int32>>> plans_;
  Pairs ranges_;
};

}  // namespace kaldi::nnet3

#endif  // ROWCL_KALDI_H
