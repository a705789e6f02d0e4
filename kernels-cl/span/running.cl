// The reduction of a span that grows a row at a time, in the order of tree_order.cl.
//
// -D SUM or EXTREME

#include "reductions/table.cl"

// The finished nodes of each level wait until they have FAN - 1 siblings. The host keeps spans too
// short to fill the top level.
typedef struct {
  Numbers recent;  // the terms since the last full node; for EXTREME, all of them
#ifdef SUM
  Numbers waiting[SPAN_LEVELS];
  Numbers earlier;  // their sum; a GPU never reads it, having additions to spare and no registers
#endif
} Running;

#ifdef SUM
INLINE Numbers sum_waiting(const Running *running) {
  Numbers sum = NO_TERMS;
  UNROLLED for (int level = SPAN_LEVELS - 1; level >= 0; level--)
    sum = plus(sum, running->waiting[level]);
  return sum;
}
#endif

INLINE Numbers joined(Numbers earlier, Numbers later) {
  Partial left = {earlier};
  Partial right = {later};
  join(&left, &right);
  return left.value;
}

// Adds a term that is not the span's first, nor a node's last.
INLINE void extend_node(Running *running, Numbers term) {
  running->recent = joined(running->recent, term);
}

// Adds the term that brings the span to `width`.
INLINE void extend(Running *running, long width, Numbers term) {
  running->recent = RARELY(width == 1) ? term : joined(running->recent, term);
#ifdef SUM
  if (!RARELY(width % FAN == 0)) return;
  Numbers carry = running->recent;
  bool carrying = true;
  UNROLLED for (int level = 0; level < SPAN_LEVELS; level++) {
    Numbers waiting = width > FAN ? running->waiting[level] : NO_TERMS;
    if (carrying) {
      carry = plus(waiting, carry);
      carrying = (width >> ((level + 1) * FAN_BITS)) % FAN == 0;
      waiting = carrying ? NO_TERMS : carry;
    }
    running->waiting[level] = waiting;
  }
  running->recent = NO_TERMS;
  running->earlier = sum_waiting(running);
#endif
}

INLINE Words result(const Running *running, long width, long op) {
  Partial total = {running->recent};
#ifdef SUM
  if (width >= FAN) total.value = plus(GPU ? sum_waiting(running) : running->earlier, total.value);
#endif
  return encode(result_of(&total, op, width, 0));
}

INLINE Numbers term_of(Words words, long op) {
  Matrix no_factors = {0};
  Partial term;
  start_partial(&term, decode(words), no_factors, 0, op);
  return term.value;
}
