// Loads and stores for a variant that is built for one storage type. They are those of codec.cl
// with the type made constant, so a vector of halves is widened or narrowed in a few instructions.
//
// -D STORED   the `stored` code of that type
// -D ELEMENT  the unsigned type of its size

#include "shared/data.cl"

#define ELEMENT_SIZE ((long)sizeof(ELEMENT))

INLINE Numbers from_elements(VECTOR(ELEMENT) elements) {
  return widened(CONVERT(UNSIGNED, elements), STORED);
}

// A whole vector.
INLINE Numbers load_stored(Address at) { return from_elements(LOAD_WHOLE(at, ELEMENT)); }

// One element, in every lane.
INLINE Numbers load_one_stored(Address at) {
  return from_elements((VECTOR(ELEMENT))(*(global ELEMENT *)at));
}

INLINE void store_stored(Address at, Numbers x) {
  STORE_WHOLE(at, ELEMENT, CONVERT(ELEMENT, narrowed(x, STORED)));
}
