// Decides where the nodes of long spans are stored. There are two layouts, which give the same
// sums.
//
// Usually each long span has nodes of its own. While it is checked it claims room for them, in
// slots that each serve SLOT_TERMS terms.
//
// If spans overlap heavily, that would cost more than a node of each level at every row. The nodes
// then "slide": the one at row i joins the terms from i on, and all spans share them.
//
// The check counts what the spans claim, and sets COUNTER_SLIDES when it is too much. Later kernels
// read that flag, so the host need not wait to learn it.

#include "span/bounds.cl"

INLINE global uint *counters_of(const Slots *slots) { return REGION(uint, slots->counters); }

INLINE global uint *slots_claimed(const Slots *slots, long outer) {
  return counters_of(slots) + COUNTER_LISTS + (slots->stride ? outer : 0);
}

// The number of each slot's span.
INLINE global long *slot_owners(const Slots *slots, long outer) {
  return (global long *)slots->tables + outer * slots->stride;
}

// The first slot of each long span.
INLINE global long *first_slots(const Slots *slots, long outer) {
  return slot_owners(slots, outer) + slots->capacity;
}

// Adds to a count of 32 bits, and gives what it was. Past `limit` the nodes slide if they may,
// which no later overflow can undo.
INLINE long count_up_to(const Slots *slots, global uint *count, long more, long limit,
                        bool may_slide) {
  long before = atomic_add(count, (uint)LESSER(more, limit + 1));
  if (may_slide && before + more > limit) atomic_or(counters_of(slots) + COUNTER_SLIDES, 1u);
  return before;
}

// Where nodes may not slide, the slots run out only if another thread has made the spans overlap
// while they were checked. Such a span shares the first slots, so that it reads no other memory.
INLINE void claim_slots(const Slots *slots, long outer, long number, long terms, bool may_slide) {
  long count = (terms + SLOT_TERMS - 1) / SLOT_TERMS;
  long first = count_up_to(slots, slots_claimed(slots, outer), count, slots->capacity, may_slide);
  bool fits = first + count <= slots->capacity;
  if (may_slide && !fits) return;
  long end = fits ? first + count : slots->capacity;
  atomic_max(counters_of(slots) + COUNTER_MOST_SLOTS, (uint)end);
  first_slots(slots, outer)[number] = fits ? first : 0;
  for (long slot = first; slot < end; slot++) slot_owners(slots, outer)[slot] = number;
}
