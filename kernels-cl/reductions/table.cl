// The table of reductions. interface.cl says what an entry provides.

#include "reductions/extreme.cl"
#include "reductions/log_sum_exp.cl"
#include "reductions/moments.cl"
#include "reductions/picked.cl"
#include "reductions/product.cl"
#include "reductions/softmax_mean.cl"
#include "reductions/sum.cl"
