// Reduces spans of one dense column on a CPU, for the ops whose result does not depend on the order
// of the terms: max, min, and sums of integers. A work-item takes some spans. It reads each a
// vector at a time, and then joins the lanes.
//
// Max and min compare the elements as they are stored, so narrow types lose nothing to widening.
// Each element becomes an unsigned key, and the greatest key wins. Only zeros and NaNs of floats
// can tie and yet differ. If one of those wins, the span is searched for the first.
//
// -D SUM or EXTREME

#include "shared/fault.cl"
#include "shared/results.cl"

// A vector has 64 bytes, if OpenCL has so many lanes.
#if defined(SUM) || (STORED & STORED_SIZE) == 8
#define WIDTH 8
#else
#define WIDTH 16
#endif
#define WIDE(type) JOIN(type, WIDTH)
typedef WIDE(ELEMENT) Elements;

#define SIGN ((ELEMENT)((ELEMENT)1 << (8 * ELEMENT_SIZE - 1)))
#define ALL_BITS ((ELEMENT) ~(ELEMENT)0)
#define IS_SIGNED ((STORED & STORED_KIND) != STORED_UNSIGNED)

INLINE Elements load_elements(Address x, long position) {
  return ((global struct __attribute__((packed)) { Elements all; } *)(x + position * ELEMENT_SIZE))
      ->all;
}

#ifdef SUM

typedef WIDE(ulong) Keys;
typedef ulong4 FourKeys;
typedef ulong Key;
#define JOINED(a, b) ((a) + (b))

INLINE Keys keys_of(Elements elements, long op) {
  Keys sign = (Keys)(IS_SIGNED ? SIGN : 0);
  return (CAST(WIDE(ulong), elements) ^ sign) - sign;
}

INLINE NUMBER value_of(Key key, Address x, Span span, long op) { return (NUMBER)key; }

#else

typedef Elements Keys;
typedef JOIN(ELEMENT, 4) FourKeys;
typedef ELEMENT Key;
#define JOINED GREATER

INLINE ELEMENT stored_infinity(void) {
  return (ELEMENT)narrowed((Numbers)REINTERPRET(float, 0x7f800000u), STORED);
}

// Keys ascend with the values for a max, and descend for a min. Every NaN has the greatest key.
INLINE Keys keys_of(Elements elements, long op) {
  Keys keys = elements ^ (Keys)((ELEMENT)((IS_SIGNED ? SIGN : 0) ^ (op == OP_MIN ? ALL_BITS : 0)));
  if (!FLOATING) return keys;
  keys ^= ((Keys)0 - (elements >> (Keys)(8 * ELEMENT_SIZE - 1))) & (Keys)(SIGN - 1);
  return (elements & (Keys)(SIGN - 1)) > (Keys)stored_infinity() ? (Keys)ALL_BITS : keys;
}

INLINE NUMBER value_of(Key key, Address x, Span span, long op) {
  ELEMENT element = key ^ (IS_SIGNED ? SIGN : 0) ^ (op == OP_MIN ? ALL_BITS : 0);
  if (FLOATING && element & SIGN) element ^= SIGN - 1;
  NUMBER value = from_elements(element);
#if FLOATING
  if (!RARELY((value == 0) | (value != value))) return value;
  for (long i = span.start; i < span.end; i++) {
    NUMBER term = load_stored(x + i * ELEMENT_SIZE);
    if (value == 0 ? term == 0 : term != term) return term;
  }
#endif
  return value;
}

#endif

// The vector is taken apart in a union, since Oclgrind takes the lanes of a swizzle for
// uninitialised.
INLINE Key join_lanes(Keys keys) {
  union {
    Keys vector;
    FourKeys part[WIDTH / 4];
  } parts = {keys};
  FourKeys four = JOINED(parts.part[0], parts.part[1]);
  UNROLLED for (int i = 2; i < WIDTH / 4; i++)
    four = JOINED(four, parts.part[i]);
  Key low = JOINED(four.s0, four.s1);
  Key high = JOINED(four.s2, four.s3);
  return JOINED(low, high);
}

// The keys of the terms from `begin` to `end`, of which there are WIDTH at most. Other lanes are 0,
// which no key is below. The vector ends with the terms, unless it would then start before x.
INLINE Keys last_keys(Address x, long begin, long end, long op) {
  union {
    Keys vector;
    Key lane[WIDTH];
  } numbers;
  UNROLLED for (int i = 0; i < WIDTH; i++)
    numbers.lane[i] = (Key)i;
  long first = GREATER(end - WIDTH, 0);
  Keys keys = keys_of(load_elements(x, first), op);
  return numbers.vector - (Keys)((Key)(begin - first)) < (Keys)((Key)(end - begin)) ? keys
                                                                                    : (Keys)0;
}

INLINE Key join_span(Address x, Span span, long op, bool prefetches) {
  Keys keys = (Keys)0;
  long i = span.start;
  if (prefetches) PREFETCH(x + i * ELEMENT_SIZE + BYTES_AHEAD);
  ROLLED for (; i + 4 * WIDTH < span.end; i += 4 * WIDTH) {
    UNROLLED for (int line = 0; line < 4 * sizeof(Elements) && prefetches; line += CACHE_LINE)
      PREFETCH(x + i * ELEMENT_SIZE + BYTES_AHEAD + line);
    Keys a = keys_of(load_elements(x, i), op);
    Keys b = keys_of(load_elements(x, i + WIDTH), op);
    Keys c = keys_of(load_elements(x, i + 2 * WIDTH), op);
    Keys d = keys_of(load_elements(x, i + 3 * WIDTH), op);
    a = JOINED(a, b);
    c = JOINED(c, d);
    a = JOINED(a, c);
    keys = JOINED(keys, a);
  }
  ROLLED for (; i + WIDTH < span.end; i += WIDTH) {
    if (prefetches) PREFETCH(x + (i + WIDTH) * ELEMENT_SIZE + BYTES_AHEAD);
    Keys next = keys_of(load_elements(x, i), op);
    keys = JOINED(keys, next);
  }
  Keys last = last_keys(x, i, span.end, op);
  return join_lanes(JOINED(keys, last));
}

// The host has seen to it that x is at least one vector long.
KERNEL reduce_columns(const ReduceSpans *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Bounds bounds = find_bounds(grid, &p->trees.spans, tile.outer);
  Address x = find_data(grid, &p->terms.x, tile.outer).base;
  Results results = results_in(find_matrix(grid, &p->out, tile.outer), p->outcome);
  long op = p->terms.op;
  EACH_ROW (i, tile) {
    Span span = span_at(&bounds, i);
    span.end = GREATER(span.start, span.end);
    Key key = join_span(x, span, op, p->terms.tier != TIER_CACHE);
    store_result(&results, i, 0, 0, span.start < span.end, value_of(key, x, span, op));
  }
}
