// The sums of pass_grad.cl on a CPU, for a table and weights in the work type.

#define TIGHT
#define WITH_KNOWN(terms)                                                               \
  terms.grad.stored = OWN_TYPE, terms.notes.stored = terms.notes.stored ? OWN_TYPE : 0, \
  terms.op = OP_SUM

#include "span/pass_grad.cl"
