// Sums scalars into their places with no sort, for the cpu profile. One work-item goes through them
// in order, and every place keeps the unfinished nodes of its own tree (tree_order.cl).

#include "shared/codec.cl"
#include "shared/fault.cl"

typedef struct {
  uint count;
  Numbers recent;  // the terms since the last full node
} Slot;

// Hands a full node up, and so on while that fills the next. A place's `waiting` has one for each
// level, which holds nothing until it is needed.
INLINE void carry(global Slot *slot, global Numbers *waiting) {
  Numbers full = slot->recent;
  slot->recent = NO_TERMS;
  for (uint nodes = slot->count / FAN;; nodes /= FAN, waiting++) {
    *waiting = full = nodes % FAN == 1 ? full : plus(*waiting, full);
    if (nodes % FAN != 0) return;
  }
}

INLINE void add_terms(const ScatterScalars *p, long size, uint stored) {
  global Slot *slots = (global Slot *)p->slots;
  Address index = list_item(p->index.list, 0), src = list_item(p->src, 0);
  long index_step = p->index.list.step, src_step = p->src.step;
  for (long left = p->count; left > 0; left--, index += index_step, src += src_step) {
    PREFETCH(index + BYTES_AHEAD);
    long row = load_index(index, size);
    if (RARELY(row < 0)) {
      if (p->index.negative != NEGATIVE_WRAP) continue;
      row += p->index.height;
    }
    global Slot *slot = slots + row;
    slot->recent = plus(slot->recent, decode(load_as(stored, src, SIZE, 0, 1)));
    if (RARELY(++slot->count % FAN == 0))
      carry(slot, (global Numbers *)p->waiting + row * p->levels);
  }
}

KERNEL scatter_scalars(const ScatterScalars *p, long group) {
  if (is_stopped(p->gate) || work_item(group) != 0) return;
  global Slot *slots = (global Slot *)p->slots;
  global Numbers *waiting = (global Numbers *)p->waiting;
  long height = p->index.height;
  for (long row = 0; row < height; row++) slots[row].count = 0, slots[row].recent = NO_TERMS;

  // The loop is a few instructions long, so what it asks of each term is made constant.
  if (p->action.from != OWN_TYPE)
    add_terms(p, p->index.list.size, p->action.from);
  else if (p->index.list.size == 8)
    add_terms(p, 8, OWN_TYPE);
  else
    add_terms(p, 4, OWN_TYPE);

  for (long row = 0; row < height; row++) {
    uint count = slots[row].count;
    if (count == 0) continue;
    Numbers sum = NO_TERMS;
    for (int level = highest_bit(count) / FAN_BITS; level > 0; level--)
      if ((count >> (level * FAN_BITS)) % FAN != 0)
        sum = plus(sum, waiting[row * p->levels + level - 1]);
    Address dst = list_item(p->dst, row);
    Numbers old = decode(load_as(p->action.to, dst, SIZE, 0, 1));
    sum = finish(plus(sum, slots[row].recent), p->action.op, count);
    sum = apply(p->action.op, from_bits(p->action.alpha), sum, old);
    store_as(p->action.to, dst, SIZE, 0, 1, encode(sum));
  }
}
