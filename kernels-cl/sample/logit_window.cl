// The window: the range of a row's tokens among which the cut is known to lie. Tokens are in the
// order of their keys, and then of their positions.
//
// A pass makes a histogram of the window, and the window then shrinks to one bucket. The first
// histogram's buckets go by depth, which spreads real logits well. Later ones cut the range of keys
// evenly, or if only one key is left, the range of positions.

#include "sample/logit_weights.cl"

// The tokens from (low, first) to (high, last). Positions matter only if both keys are the same.
typedef struct {
  KEY low, high;
  uint first, last;
  // It has not shrunk yet, so its buckets go by depth.
  bool is_whole;
  // Otherwise a bucket has 2^shift keys or positions.
  int shift;
} Window;

INLINE void make_whole(Window *window, KEY top_key, long n) {
  window->low = top_key;
  window->high = NEVER;
  window->first = 0;
  window->last = (uint)(n - 1);
  window->is_whole = true;
}

// There are 64 buckets for each of the first 8 doublings, and 32 for each of the next 16.
INLINE Ints buckets_at(Floats depth) {
  return LESSER((AS(int, depth + 8.0f) - 0x41000000) >> 14, (Ints)(BUCKETS - 1));
}

// The first key, from `low` on, whose bucket is this one or a later one.
INLINE KEY first_key_of(int bucket, KEY low, Scale scale) {
  for (KEY high = NEVER + 1; low < high;) {
    KEY middle = low + (high - low) / 2;
    bool is_short = buckets_at(depth_of((Keys)middle, scale)).s0 < bucket;
    low = is_short ? middle + 1 : low;
    high = is_short ? high : middle;
  }
  return low;
}

// Shrinks the window to one of its buckets. If it is whole, `edges` must have the first keys of
// that bucket and of the next.
INLINE void narrow(Window *window, int bucket, local KEY *edges) {
  ulong skipped = (ulong)bucket << window->shift, more = (1ul << window->shift) - 1;
  if (window->is_whole) {
    window->low = edges[0];
    window->high = edges[1] - 1;
  } else if (window->low < window->high) {
    window->low += (KEY)skipped;
    window->high = (KEY)LESSER(window->high, window->low + more);
  } else {
    window->first += (uint)skipped;
    window->last = (uint)LESSER(window->last, window->first + more);
  }
  ulong width =
      window->low < window->high ? window->high - window->low : window->last - window->first;
  window->is_whole = false;
  window->shift = GREATER(0, highest_bit(width | 1) + 1 - BUCKET_BITS);
}
