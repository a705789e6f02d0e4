// What both profiles of columns.cl need.

#include "span/nodes.cl"

INLINE void store_sum(const ReduceSpans *p, Matrix out, long i, long count, NUMBER sum) {
  Strip strip = {0, 0, 1};
  Action action = {p->outcome.adds ? OP_ADD : OP_COPY, p->outcome.alpha};
  if (count > 0)
    apply_vector(out, i, strip, 0, action, finish(sum, p->terms.op, count));
  else if (!p->outcome.adds)
    store_vector(out, i, strip, 0, from_bits(p->outcome.empty));
}

// Sums one run in the general way.
INLINE NUMBER sum_alone(const Trees *trees, const Run *run) {
  Strip strip = {0, 0, 1};
  Partial total[STRIP];
  join_run(&trees->tree, run, strip, total);
  return total->value;
}
