// What Kaldi is asked for in one step of training.

#ifndef MINIBATCH_H
#define MINIBATCH_H

#include "nnet3/nnet-optimize.h"
#include "nnet3/nnet-utils.h"

namespace kaldi::nnet3 {

constexpr int32 kSequences = 32, kFrames = 150, kSubsampling = 3;

inline IoSpecification Frames(const char *name, int32 first, int32 end, int32 step) {
  std::vector<Index> indexes;
  for (int32 t = first; t < end; t += step)
    for (int32 n = 0; n < kSequences; n++) indexes.emplace_back(n, t);
  return IoSpecification(name, indexes, true);
}

inline ComputationRequest Minibatch(const Nnet &nnet) {
  int32 left, right;
  ComputeSimpleNnetContext(nnet, &left, &right);
  ComputationRequest request;
  request.need_model_derivative = true;
  request.inputs.push_back(Frames("input", -left, kFrames + right, 1));
  if (nnet.InputDim("ivector") > 0) request.inputs.push_back(Frames("ivector", 0, 1, 1));
  request.outputs.push_back(Frames("output", 0, kFrames, kSubsampling));
  return request;
}

}  // namespace kaldi::nnet3

#endif  // MINIBATCH_H
