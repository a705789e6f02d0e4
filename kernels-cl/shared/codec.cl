// Loads and stores of elements whose storage type is known only at run time, by its `stored` code.
// What is loaded is widened to the work type, and what is stored is rounded from it once. The host
// sees to it that no storage type is wider than the work type.
//
// A GPU's vector variants have no registers to spare for this, and get only arrays of their own
// type.

#include "shared/number.cl"

#ifdef ARITHMETIC

// The `stored` code of the work type.
#define OWN_TYPE ((uint)sizeof(NUMBER) | (FLOATING ? STORED_FLOAT : STORED_SIGNED))

#if !GPU || LANES == 1

#define IS_FOREIGN(stored) RARELY((stored) != OWN_TYPE)

INLINE UNSIGNED load_element(Address at, uint stored) {
  int size = stored & STORED_SIZE, last = stored & STORED_SWAPPED ? 0 : size - 1;
  if (stored & (STORED_SWAPPED | STORED_UNALIGNED)) {
    UNSIGNED bits = 0;
    ROLLED for (int i = 0; i < size; i++)
      bits = bits << 8 | at[i ^ last];
    return bits;
  }
  if (SIZE == 8 && size == 8) return *(global UNSIGNED *)at;
  return size == 4 ? *(global uint *)at : size == 2 ? *(global ushort *)at : *at;
}

INLINE void store_element(Address at, uint stored, UNSIGNED bits) {
  int size = stored & STORED_SIZE, first = stored & STORED_SWAPPED ? size - 1 : 0;
  if (size == 1 || stored & (STORED_SWAPPED | STORED_UNALIGNED)) {
    ROLLED for (int i = 0; i < size; i++, bits >>= 8)
      at[i ^ first] = (uchar)bits;
  } else if (size == 2) {
    *(global ushort *)at = (ushort)bits;
  } else if (SIZE == 4 || size == 4) {
    *(global uint *)at = (uint)bits;
  } else {
    *(global UNSIGNED *)at = bits;
  }
}

INLINE Numbers widened(Bits bits, uint stored) {
  uint kind = stored & STORED_KIND, size = stored & STORED_SIZE;
#if FLOATING
  if (kind == STORED_BFLOAT) return CONVERT(NUMBER, from_bf16(CONVERT(ushort, bits)));
  if (kind == STORED_FLOAT && size == 2) return CONVERT(NUMBER, from_f16(CONVERT(ushort, bits)));
  if (kind == STORED_FLOAT)
    return size == SIZE ? AS(NUMBER, bits) : CONVERT(NUMBER, AS(float, CONVERT(uint, bits)));
  if (SIZE == 8 && kind == STORED_UNSIGNED && size == 8) return CONVERT(NUMBER, bits);
#endif
  if (kind == STORED_BOOL) return bits == (Bits)0 ? (Numbers)0 : (Numbers)1;
  UNSIGNED sign = kind == STORED_SIGNED ? (UNSIGNED)1 << (8 * size - 1) : 0;
  return CONVERT(NUMBER, AS(FLAG, (bits ^ sign) - sign));
}

// A float that rounds to a half as x itself would: what it has lost shows in its last bit.
INLINE Floats rounded_to_odd(Numbers x) {
#ifdef F64
  Floats near = CONVERT(float, x);
  Numbers lost = x - CONVERT(double, near);
  Bits bits = CONVERT(ulong, AS(uint, near)), overshot = (AS(ulong, lost) ^ AS(ulong, x)) >> 63;
  Flags is_inexact = (lost < (Numbers)0) | (lost > (Numbers)0);
  bits = is_inexact ? (bits - overshot) | (Bits)1 : bits;
  return AS(float, CONVERT(uint, bits));
#else
  return CONVERT(float, x);
#endif
}

// An integer wraps, as its store drops the high bits.
INLINE Bits narrowed(Numbers x, uint stored) {
  uint kind = stored & STORED_KIND, size = stored & STORED_SIZE;
  if (kind == STORED_BOOL) return x == (Numbers)0 ? (Bits)0 : (Bits)1;
  if (!FLOATING || size == SIZE) return AS(UNSIGNED, x);
  if (SIZE == 8 && size == 4) return CONVERT(UNSIGNED, AS(uint, CONVERT(float, x)));
  Floats odd = rounded_to_odd(x);
  return CONVERT(UNSIGNED, kind == STORED_BFLOAT ? to_bf16(odd) : to_f16(odd));
}

INLINE bool is_one_vector(uint stored, long step, int first, int last) {
  return LANES > 1 && first <= 0 && last >= LANES &&
         step == (stored & (STORED_SIZE | STORED_SWAPPED | STORED_UNALIGNED));
}

// What STORED_PRESENCE makes of elements: 1, but for a NaN that is to be skipped. That stays a NaN,
// or in integers becomes 0.
INLINE Numbers presence_of(Bits bits, uint stored) {
  uint size = stored & STORED_SIZE;
  bool is_brain_float = (stored & STORED_KIND) == STORED_BFLOAT;
  UNSIGNED infinity = size == 8        ? (UNSIGNED)0x7ff0000000000000ul
                      : size == 4      ? 0x7f800000u
                      : is_brain_float ? 0x7f80u
                                       : 0x7c00u;
  UNSIGNED magnitude = stored & STORED_GAPS ? ((UNSIGNED)1 << (8 * size - 1)) - 1 : 0;
  Numbers missing = from_bits(FLOATING ? ULONG_MAX : 0);
  return (bits & magnitude) > (Bits)infinity ? missing : (Numbers)1;
}

OUTLINED Words load_slowly(uint stored, Address at, long step, int first, int last) {
  if (stored == (OWN_TYPE | STORED_GAPS) && is_whole_packed(at, step, first, last))
    return LOAD_WHOLE(at, WORD);
  LANES_OF(UNSIGNED) x;
  x.vector = (Bits)0;
  if (!is_one_vector(stored, step, first, last) || step > SIZE) {
    if (stored == OWN_TYPE) return load_words(at, step, first, last);
    EACH_LANE (i, first, last) x.lane[i] = load_element(at + i * step, stored);
  } else if (step == 1) {
    x.vector = CONVERT(UNSIGNED, LOAD_WHOLE(at, uchar));
  } else if (step == 2) {
    x.vector = CONVERT(UNSIGNED, LOAD_WHOLE(at, ushort));
  } else if (SIZE == 4 || step == 4) {
    x.vector = CONVERT(UNSIGNED, LOAD_WHOLE(at, uint));
  } else {
    x.vector = LOAD_WHOLE(at, UNSIGNED);
  }
  return encode(stored & STORED_PRESENCE ? presence_of(x.vector, stored)
                                         : widened(x.vector, stored));
}

OUTLINED void store_slowly(uint stored, Address at, long step, int first, int last, Words words) {
  LANES_OF(UNSIGNED) x;
  x.vector = stored == OWN_TYPE ? words : narrowed(decode(words), stored);
  if (!is_one_vector(stored, step, first, last) || step > SIZE) {
    EACH_LANE (i, first, last) {
      if (stored == OWN_TYPE)
        *(global WORD *)(at + i * step) = x.lane[i];
      else
        store_element(at + i * step, stored, x.lane[i]);
    }
  } else if (step == 1) {
    STORE_WHOLE(at, uchar, CONVERT(uchar, x.vector));
  } else if (step == 2) {
    STORE_WHOLE(at, ushort, CONVERT(ushort, x.vector));
  } else if (SIZE == 4 || step == 4) {
    STORE_WHOLE(at, uint, CONVERT(uint, x.vector));
  } else {
    STORE_WHOLE(at, UNSIGNED, x.vector);
  }
}

// As load_packed and store_packed.
INLINE Packed load_as(uint stored, Address at, long step, int first, int last) {
  bool is_simple = is_whole_packed(at, step, first, last) || (step == 0 && last - first == LANES);
  if (RARELY(stored != OWN_TYPE || !is_simple)) return load_slowly(stored, at, step, first, last);
  return LANES > 1 && step == 0 ? (Words)(*(global WORD *)at) : LOAD_WHOLE(at, WORD);
}

INLINE void store_as(uint stored, Address at, long step, int first, int last, Packed words) {
  if (RARELY(stored != OWN_TYPE || !is_whole_packed(at, step, first, last)))
    store_slowly(stored, at, step, first, last, words);
  else
    STORE_WHOLE(at, WORD, words);
}

#else

#define IS_FOREIGN(stored) false
#define load_as(stored, at, step, first, last) load_packed(at, step, first, last)
#define store_as(stored, at, step, first, last, words) store_packed(at, step, first, last, words)

#endif

#endif
