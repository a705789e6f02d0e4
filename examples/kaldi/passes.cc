// Plain Kaldi, with no word of rowcl. It writes its results as an archive of matrices.
//
//   passes net.raw out.ark    a forward and a backward pass
//   passes moves out.ark      each row and column method that only moves
//   passes sums out.ark       and each of the others

#include <numeric>
#include <random>

#include "minibatch.h"
#include "nnet3/nnet-compute.h"

namespace kaldi::nnet3 {

using Floats = CuMatrix<BaseFloat>;

Floats Random(int32 rows, int32 columns) {
  Floats matrix(rows, columns);
  matrix.SetRandn();
  return matrix;
}

void ForwardAndBackward(const std::string &path, BaseFloatMatrixWriter &writer) {
  Nnet nnet;
  ReadKaldiObject(path, &nnet);
  Nnet gradient = nnet;
  ScaleNnet(0, &gradient), SetNnetAsGradient(&gradient);
  const ComputationRequest request = Minibatch(nnet);
  auto computation = CachingOptimizingCompiler(nnet).Compile(request);
  NnetComputer computer(NnetComputeOptions(), *computation, nnet, &gradient);
  for (const IoSpecification &input : request.inputs) {
    Floats features = Random(input.indexes.size(), nnet.InputDim(input.name));
    computer.AcceptInput(input.name, &features);
  }
  computer.Run();
  writer.Write("output", Matrix<BaseFloat>(computer.GetOutput("output")));
  Floats upstream = Random(request.outputs[0].indexes.size(), nnet.OutputDim("output"));
  computer.AcceptInput("output", &upstream);
  computer.Run();
  for (const IoSpecification &input : request.inputs)
    writer.Write(input.name, Matrix<BaseFloat>(computer.GetOutput(input.name)));
  Matrix<BaseFloat> parameters(1, std::max(1, NumParameters(gradient)));
  SubVector<BaseFloat> row(parameters.RowData(0), NumParameters(gradient));
  VectorizeNnet(gradient, &row);
  writer.Write("parameters", parameters);
}

// The networks do not reach them all.
void EachMethod(bool moves, BaseFloatMatrixWriter &writer) {
  constexpr int32 kSide = 301;
  Floats self = Random(kSide, kSide), others[] = {Random(kSide, kSide), Random(kSide, kSide)};
  // Distinct rows of both: a run, a falling run, and then at random with gaps.
  std::vector<int32> order(kSide);
  std::iota(order.begin(), order.end(), 0);
  std::reverse(order.begin() + 50, order.begin() + 100);
  std::shuffle(order.begin() + 100, order.end(), std::mt19937());
  std::vector<BaseFloat *> pointers;
  std::vector<Int32Pair> pairs;
  for (int32 i = 0; i < kSide; i++) {
    if (i > 100 && i % 11 < 4) order[i] = -1;
    pointers.push_back(order[i] < 0 ? nullptr : others[i / 70 % 2].RowData(order[i]));
    pairs.push_back({order[i], order[i] < 0 ? -1 : std::min(order[i] + i % 40, kSide)});
  }
  const CuArray<int32> indexes(order);
  const CuArray<BaseFloat *> written(pointers);
  const CuArray<const BaseFloat *> read(
      std::vector<const BaseFloat *>(pointers.begin(), pointers.end()));
  const CuArray<Int32Pair> ranges(pairs);
  Floats empty;
  auto record = [&](const char *name) {
    for (Floats *matrix : {&self, others, others + 1})
      writer.Write(name, Matrix<BaseFloat>(*matrix)), matrix->SetRandn();
  };
  if (moves) {
    self.CopyRows(others[0], indexes), record("CopyRows");
    self.CopyRows(read), record("CopyRows");
    self.CopyToRows(written), record("CopyToRows");
    self.CopyCols(others[0], indexes), record("CopyCols");
    self.CopyCols(empty, CuArray<int32>(std::vector<int32>(kSide, -1))), record("CopyCols");
    return;
  }
  for (BaseFloat alpha : {0.0f, 0.3f}) {
    self.AddRows(alpha, others[0], indexes), record("AddRows");
    self.AddRows(alpha, read), record("AddRows");
    self.AddToRows(alpha, indexes, others), record("AddToRows");
    self.AddToRows(alpha, written), record("AddToRows");
  }
  self.MulRows(others[0], indexes), record("MulRows");
  self.AddCols(others[0], indexes), record("AddCols");
  self.AddRowRanges(others[0], ranges), record("AddRowRanges");
  self.SumColumnRanges(others[0], ranges), record("SumColumnRanges");
  empty.AddRows(1, others[0], CuArray<int32>()), empty.MulRows(others[0], CuArray<int32>());
  empty.AddToRows(1, CuArray<int32>(), others), empty.AddRowRanges(others[0], CuArray<Int32Pair>());
  record("Empty");
}

}  // namespace kaldi::nnet3

int main(int count, char **arguments) {
  if (count != 3) return fputs("usage: passes net.raw|moves|sums out.ark\n", stderr), 2;
  const std::string what = arguments[1];
  kaldi::BaseFloatMatrixWriter writer(std::string("ark:") + arguments[2]);
  if (what == "moves" || what == "sums")
    kaldi::nnet3::EachMethod(what == "moves", writer);
  else
    kaldi::nnet3::ForwardAndBackward(what, writer);
}
