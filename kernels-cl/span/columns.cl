// The sums and means of reduce.cl where x is one dense column of f32. The order of a sum leaves one
// span nothing to do in parallel. So spans are cut into blocks of FAN terms, and the blocks of many
// spans are summed side by side.

#define UNROLLS_LEAVES
#define ASSUME(terms)        \
  terms.x.stored = OWN_TYPE; \
  terms.x.row = SIZE;        \
  terms.factors.stored = 0;  \
  terms.index.size = 0

#include "span/columns_cpu.cl"
#include "span/columns_gpu.cl"
