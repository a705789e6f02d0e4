// Compiles each network's forward and backward pass with Kaldi. Runs every row and block command
// through both Kaldi and rowcl, compares the results, and prints the times.
//
//   compare net.config ...

#include <cstdio>
#include <fstream>
#include <map>

#include "base/timer.h"
#include "minibatch.h"
#include "rowcl_kaldi.h"

namespace kaldi::nnet3 {

constexpr int64_t kLargeElements = 100000;

NnetComputation Compile(const char *path) {
  Nnet nnet;
  std::ifstream config(path);
  if (!config) KALDI_ERR << "cannot read " << path;
  nnet.ReadConfig(config);
  return *CachingOptimizingCompiler(nnet).Compile(Minibatch(nnet));
}

// Commands that Kaldi allows, and that none of the networks has.
NnetComputation Oddities() {
  NnetComputation computation;
  int32 flat = computation.NewMatrix(4, 5, kDefaultStride),
        whole = computation.NewMatrix(6, 7, kDefaultStride);
  int32 upper = computation.NewSubMatrix(whole, 0, 4, 0, 5),
        lower = computation.NewSubMatrix(whole, 2, 4, 2, 5);
  computation.indexes_multi = {{{upper, 0}, {lower, 3}, {upper, 3}, {lower, 0}}};
  computation.commands = {{0.0f, kCopyRowsMulti, flat, 0},
                          {1.0f, kCopyToRowsMulti, flat, 0},
                          {0.5f, kAddToRowsMulti, flat, 0}};
  return computation;
}

// The computation's matrices, filled when first used with numbers whose sums are exact.
class Matrices {
 public:
  explicit Matrices(const NnetComputation &computation)
      : computation_(computation), matrices_(computation.matrices.size()) {}

  CuSubMatrix<BaseFloat> operator()(int32 index) {
    const auto &window = computation_.submatrices[index];
    CuMatrix<BaseFloat> &matrix = matrices_[window.matrix_index];
    if (matrix.NumRows() == 0) {
      const auto &size = computation_.matrices[window.matrix_index];
      matrix.Resize(size.num_rows, size.num_cols, kUndefined, size.stride_type);
      for (int32 r = 0; r < size.num_rows; r++)
        for (int32 c = 0; c < size.num_cols; c++)
          matrix.RowData(r)[c] = (index * 7919 + r * 131 + c * 31) % 2039 / 8.0f;
    }
    return matrix.Range(window.row_offset, window.num_rows, window.col_offset, window.num_cols);
  }

 private:
  const NnetComputation &computation_;
  std::vector<CuMatrix<BaseFloat>> matrices_;
};

// The calls that NnetComputer makes. It keeps them private.
void RunInKaldi(const NnetComputation &computation, const NnetComputation::Command &c,
                Matrices &matrices) {
  CuSubMatrix<BaseFloat> self = matrices(c.arg1);
  auto pointers = [&](auto null) {
    std::vector<decltype(null)> rows;
    for (auto [matrix, row] : computation.indexes_multi[c.arg2])
      rows.push_back(matrix < 0 ? null : matrices(matrix).RowData(row));
    return CuArray<decltype(null)>(rows);
  };
  const BaseFloat *const reading = nullptr;
  BaseFloat *const writing = nullptr;
  switch (c.command_type) {
    case kMatrixAdd:
      return self.AddMat(c.alpha, matrices(c.arg2));
    case kAddRows:
      return self.AddRows(c.alpha, matrices(c.arg2), computation.indexes_cuda[c.arg3]);
    case kAddRowsMulti:
      return self.AddRows(c.alpha, pointers(reading));
    case kAddToRowsMulti:
      return self.AddToRows(c.alpha, pointers(writing));
    case kCopyToRowsMulti:
      return self.CopyToRows(pointers(writing));
    case kMatrixCopy:
      self.CopyFromMat(matrices(c.arg2));
      break;
    case kCopyRows:
      self.CopyRows(matrices(c.arg2), computation.indexes_cuda[c.arg3]);
      break;
    case kCopyRowsMulti:
      if (c.alpha == 0) return;
      self.CopyRows(pointers(reading));
      break;
    default:
      if (c.alpha != 1) self.Scale(1 / c.alpha);
      self.AddRowRanges(matrices(c.arg2), computation.indexes_ranges_cuda[c.arg3]);
  }
  if (c.alpha != 1) self.Scale(c.alpha);
}

struct Outcome {
  std::vector<CuMatrix<BaseFloat>> written;
  double seconds = 1e9;
};

// Takes the best of three runs, and leaves the matrices as they were.
Outcome Measure(const std::function<void()> &run, const std::vector<int32> &written,
                Matrices &matrices) {
  auto snapshot = [&] {
    std::vector<CuMatrix<BaseFloat>> copies;
    for (int32 index : written) copies.emplace_back(matrices(index));
    return copies;
  };
  Outcome outcome;
  const auto before = snapshot();
  for (int turn = 0; turn < 3; turn++) {
    Timer timer;
    run();
    outcome.seconds = std::min(outcome.seconds, timer.Elapsed());
    if (turn == 0) outcome.written = snapshot();
    for (size_t i = 0; i < written.size(); i++) matrices(written[i]).CopyFromMat(before[i]);
  }
  return outcome;
}

// Returns the number of commands whose results differ.
int Compare(const rowcl::Context &ctx, const char *path, const NnetComputation &computation) {
  static const char *const kNames[] = {"MatrixCopy",   "MatrixAdd",      "CopyRows",
                                       "AddRows",      "CopyRowsMulti",  "CopyToRowsMulti",
                                       "AddRowsMulti", "AddToRowsMulti", "AddRowRanges"};
  struct Total {
    int commands = 0, differing = 0;
    double kaldi_seconds = 0, rowcl_seconds = 0;
  };
  std::map<std::pair<CommandType, bool>, Total> totals;
  Matrices matrices(computation);
  for (const NnetComputation::Command &c : computation.commands) {
    if (!RowclCommand::Handles(c.command_type)) continue;
    const RowclCommand command(ctx, computation, c);
    Outcome theirs =
        Measure([&] { RunInKaldi(computation, c, matrices); }, command.Written(), matrices);
    Outcome ours = Measure([&] { command.Run(std::ref(matrices)); }, command.Written(), matrices);
    const auto &self = computation.submatrices[c.arg1];
    Total &total =
        totals[{c.command_type, int64_t{self.num_rows} * self.num_cols >= kLargeElements}];
    total.commands++;
    total.kaldi_seconds += theirs.seconds, total.rowcl_seconds += ours.seconds;
    total.differing +=
        !std::equal(ours.written.begin(), ours.written.end(), theirs.written.begin(),
                    [](const auto &a, const auto &b) { return a.Mat().Equal(b.Mat()); });
  }

  printf("\n%s\n  %-22s %8s %10s %10s\n", path, "", "commands", "Kaldi, ms", "rowcl, ms");
  int differing = 0;
  for (const auto &[kind, total] : totals) {
    printf("  %-16s %s %8d %10.2f %10.2f  %s\n", kNames[kind.first - kMatrixCopy],
           kind.second ? "large" : "small", total.commands, 1e3 * total.kaldi_seconds,
           1e3 * total.rowcl_seconds, total.differing ? "DIFFERENT" : "equal");
    differing += total.differing;
  }
  return differing;
}

}  // namespace kaldi::nnet3

int main(int count, char **arguments) {
  // Kaldi logs its compilation times otherwise.
  kaldi::SetLogHandler([](const kaldi::LogMessageEnvelope &envelope, const char *message) {
    if (envelope.severity < kaldi::LogMessageEnvelope::kInfo) fprintf(stderr, "%s\n", message);
  });
  try {
    rowcl::Context ctx;
    puts("A command is large from 100,000 elements.");
    using namespace kaldi::nnet3;
    int differing = Compare(ctx, "oddities", Oddities());
    for (int i = 1; i < count; i++) differing += Compare(ctx, arguments[i], Compile(arguments[i]));
    return differing > 0;
  } catch (const std::exception &error) {
    fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
