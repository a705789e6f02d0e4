// `where` on dense, aligned arrays, by elements.
//
// -D one of U8, U16, U32, U64

#include "shared/dense.cl"

// The conditions of one piece, and its elements of a or b by them.
#if defined(U8)
typedef uint4 Conditions;
#elif defined(U16)
typedef uint2 Conditions;
#elif defined(U32)
typedef uint Conditions;
#else
typedef ushort Conditions;
#endif

INLINE uint4 chosen(Conditions cond, uint4 a, uint4 b) {
#if defined(U8)
  uint4 high_bits = (((cond & 0x7f7f7f7fu) + 0x7f7f7f7fu) | cond) & 0x80808080u;
  return bitselect(b, a, (high_bits >> 7) * 0xffu);
#elif defined(U16)
  uint4 low = (uint4)(0xffu, 0xff0000u, 0xffu, 0xff0000u), all = cond.xxyy;
  uint4 even = (all & low) != (uint4)0 ? a : b, odd = (all & low << 8) != (uint4)0 ? a : b;
  return bitselect(odd, even, (uint4)0xffffu);
#elif defined(U32)
  return ((uint4)cond & (uint4)(0xffu, 0xff00u, 0xff0000u, 0xff000000u)) != (uint4)0 ? a : b;
#else
  return ((uint4)cond & (uint4)(0xffu, 0xffu, 0xff00u, 0xff00u)) != (uint4)0 ? a : b;
#endif
}

// All four arrays are one row. A work-item takes a piece of each half, which puts four wide loads
// in flight. With more pieces it would need so many registers that fewer warps were resident.
KERNEL where_dense_elements(const WhereDenseElements *p, long group) {
  uint first = (uint)work_item(group);
  uint apart = (p->pieces.count + 1) / 2;
  if (first >= apart) return;
  uint piece[2] = {first, first + apart < p->pieces.count ? first + apart : first};
  Conditions cond[2];
  uint4 a[2], b[2];
  UNROLLED for (int i = 0; i < 2; i++) {
    cond[i] = ((global Conditions *)p->cond.data + p->cond.first)[piece[i]];
    a[i] = piece_at(p->a, p->a.first)[piece[i]];
    b[i] = piece_at(p->b, p->b.first)[piece[i]];
  }
  UNROLLED for (int i = 0; i < 2; i++)
    piece_at(p->out, p->out.first)[piece[i]] = chosen(cond[i], a[i], b[i]);
}
