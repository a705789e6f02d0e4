// Where the nodes of long spans go. Each such span claims places of its own, in slots of
// SLOT_TERMS. But if spans overlap so much that their nodes would cost more than a node at every
// row, the nodes slide: there is one of each level at every row, and all spans share them. The sums
// are the same.

#include "span/bounds.cl"

INLINE global uint *census_of(const Slots *slots) { return REGION(uint, slots->census); }

INLINE global uint *slots_claimed(const Slots *slots, long outer) {
  return census_of(slots) + CENSUS_LISTS + (slots->stride ? outer : 0);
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
  if (may_slide && before + more > limit) atomic_or(census_of(slots) + CENSUS_SLIDES, 1u);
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
  atomic_max(census_of(slots) + CENSUS_MOST_SLOTS, (uint)end);
  first_slots(slots, outer)[number] = fits ? first : 0;
  for (long slot = first; slot < end; slot++) slot_owners(slots, outer)[slot] = number;
}
