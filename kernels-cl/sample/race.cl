// Weighted draws without replacement. Every item finishes a race at an exponential time divided by
// its weight; the order of finishing is that of successive draws. An item's key
// has 12 bits of exponent, 23 of fraction, and 29 random bits that settle ties.
//
// The floats here are normal and meet only add, multiply and fma, which every device rounds alike.

#define KEY ulong
#define PIECES 1

#include "sample/in_spans.cl"
#include "sample/weights.cl"
#define COSTLY_KEYS 1
#include "shared/best.cl"

// ln(1 + f) for f in [-0.293, 0.415], by a polynomial good to 2^-26.
INLINE Floats log_one_plus(Floats f) {
  Floats q = (Floats)(-0x1.3a6096p-4f);
  q = fma(q, f, (Floats)0x1.049966p-3f);
  q = fma(q, f, (Floats)(-0x1.0cdbeap-3f));
  q = fma(q, f, (Floats)0x1.22e936p-3f);
  q = fma(q, f, (Floats)(-0x1.54833cp-3f));
  q = fma(q, f, (Floats)0x1.99a01cp-3f);
  q = fma(q, f, (Floats)(-0x1.00020ep-2f));
  q = fma(q, f, (Floats)0x1.555554p-2f);
  q = fma(q, f, (Floats)(-0x1.fffffep-2f));
  return fma(q, f, (Floats)1.0f) * f;
}

// A number in (0, 1] from the top 24 bits of three words, precise however small it is.
INLINE Floats unit_fraction(Uints x, Uints y, Uints z) {
  Floats u = fma(CONVERT(float, AS(int, z >> 8)), (Floats)0x1p-72f, (Floats)0x1p-73f);
  u = fma(CONVERT(float, AS(int, y >> 8)), (Floats)0x1p-48f, u);
  return fma(CONVERT(float, AS(int, x >> 8)), (Floats)0x1p-24f, u);
}

// -ln(1 - u). The winners of a long race have tiny u, so 1 - u is formed only when u is not tiny.
INLINE Floats exponential(Blocks blocks) {
  Floats u = unit_fraction(blocks.x, blocks.y, blocks.z);
  Ints rest = AS(int, unit_fraction(~blocks.x, ~blocks.y, ~blocks.z));
  // 1 - u = 2^power (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  Ints power = (rest - 0x3f3504f3) >> 23;
  Floats f = power == (Ints)0 ? -u : AS(float, rest - power * (1 << 23)) - 1.0f;
  return fma(CONVERT(float, -power), (Floats)0x1.62e43p-1f, -log_one_plus(f));
}

// 1 / m for m in [1, 2), by Newton's method: division is not rounded alike everywhere.
INLINE Floats reciprocal(Floats m) {
  Floats r = fma(m, (Floats)(-0x1.e1e1e2p-2f), (Floats)0x1.69696ap+0f);
  UNROLLED for (int i = 0; i < 3; i++)
    r = fma(r, fma(-m, r, (Floats)1.0f), r);
  return r;
}

INLINE Ulongs finish_keys(Blocks blocks, Words words) {
  Weights weights = split_weights(words);
#ifdef F64
  Ulongs zeros = clz(weights.significand);
  Ints log = weights.exponent + 63 - CONVERT(int, zeros);
  Uints fraction = CONVERT(uint, weights.significand << zeros >> 40);
#else
  // The conversion is exact, and shifts a subnormal's significand into place.
  Uints fraction = AS(uint, CONVERT(float, CONVERT(int, weights.significand)));
  Ints log = weights.exponent + AS(int, fraction >> 23) - 127;
#endif
  Floats m = AS(float, (fraction & 0x7fffffu) | 0x3f800000u);
  Uints time = AS(uint, exponential(blocks) * reciprocal(m));
  Uints exponent = (time >> 23) + AS(uint, LOG_OFFSET - log);
  Uints high = exponent << 20 | (time & 0x7fffffu) >> 3, low = time << 29 | blocks.w >> 3;
  Uints never = CONVERT(uint, words == (Words)0);
  return CONVERT(ulong, high | never) << 32 | CONVERT(ulong, low | never);
}

struct Source {
  Matrix weights;
  uint4 key;
  // Items up to this one have been drawn already.
  ulong drawn_key;
  long drawn_position;
};

// A bad weight finishes before all others.
INLINE Keys load_keys(const Source *source, long column, long end) {
  Words words = load_weights(source->weights, 0, column, end);
  Keys keys = finish_keys(blocks_from(source->key, column), words);
  if (RARELY(source->drawn_key)) {
    Longs is_later = AS(long, positions_from(column)) > (Longs)source->drawn_position;
    keys = keys < (Keys)source->drawn_key + 1 + AS(ulong, is_later) ? (Keys)LAST_KEY : keys;
  }
  return CONVERT(long, words >= (Words)INFINITE) ? (Keys)0 : keys;
}

INLINE Source find_source(const Racers *racers, long row) {
  Matrix all = only_matrix(&racers->weights);
  Source source = {{cell(all, row, 0), 0, all.column}, row_key(racers->draws, row, RACE), 0, 0};
  return source;
}

// A work-item stores the keys of its pieces. The grid's row 0 is row `first` of the racers.
HEAVY_KERNEL race(const Race *p, long group) {
  Tile tile = find_tile(&p->grid, work_item(group));
  long n = p->grid.width;
  EACH_ROW (row, tile) {
    Source source = find_source(&p->racers, p->first + row);
    EACH_PIECE (piece, tile) {
      Keys keys = load_keys(&source, piece * LANES, n);
      store_halves(&p->keys, row * n + piece * LANES, lanes_before(n, piece * LANES),
                   CONVERT(uint, keys >> 32), CONVERT(uint, keys));
    }
  }
}

// How many of the ranks have finished at all.
INLINE int count_finishers(local Ranks *ranks, int count) {
  int below = 0;
  for (int step = MOST_PICKED; step > 0; step /= 2)
    if (below + step <= count && ranks->keys[below + step - 1] != LAST_KEY) below += step;
  return below;
}

// A group picks the first few of each of its tasks, which also shows it any bad weight. It counts
// the positive weights as far as they are wanted.
HEAVY_KERNEL pick_racers(const PickRacers *p, long group) {
  local Ranks ranks;
  local PickState pick;
  Share tasks = find_share(p->picking.tasks, group);
  long task = tasks.begin, found = NONE_FOUND;
  WORD bad = 0;
  do {
    Share share = find_share(p->picking.shares, task);
    Source source = find_source(&p->racers, share.list);
    int count = find_best(&source, share.begin, share.end, (int)p->picking.wanted, &ranks, &pick);
    store_picks(&p->picking, task, &ranks, count);
    if (LOCAL_ID == 0 && (p->own_rows || share.list == 0))
      atomic_add(&REGION(Survey, p->surveys)[share.list].positives, count_finishers(&ranks, count));
    if (found == NONE_FOUND && ranks.keys[0] == 0) {
      found = share.list * p->check.topic.row_length + ranks.positions[0];
      bad = *(global WORD *)cell(source.weights, 0, ranks.positions[0]);
    }
  } while (++task < tasks.end);
  if (LOCAL_ID == 0 && found != NONE_FOUND)
    report(p->check, group, found, (long)bad, FRACTION_BITS, 0);
}

// A group takes its share of the spans one after another, each in rounds of MOST_PICKED draws.
// Those that are too long for that are left as if empty.
HEAVY_KERNEL race_in_spans(const RaceInSpans *p, long group) {
  local Ranks ranks;
  local PickState pick;
  const Drawing *drawing = &p->drawing;
  Share share = find_share(p->all.rows, group);
  bool stopped = is_stopped(p->gate);
  long row = share.begin, size = stopped ? 0 : drawing->grid.width, done = 0, drawn_position = 0;
  long skipped = (long)LESSER(drawing->draws.start, 1ul << 32);
  ulong drawn_key = 0;
  do {
    Span span = span_of_row(&p->all.spans, row, stopped);
    if (span.end - span.start > p->longest) span.end = span.start;
    Source source = {weights_in(p->all.weights, span), row_key(drawing->draws, row, RACE),
                     drawn_key, drawn_position};
    int wanted = (int)GREATER(1, LESSER(skipped + size - done, MOST_PICKED));
    int count = find_best(&source, 0, span.end - span.start, wanted, &ranks, &pick);
    count = count_finishers(&ranks, count);
    bool is_last = count < wanted || done + count >= skipped + size;
    long end = is_last ? size : done + count - skipped;
    for (long column = GREATER(done - skipped, 0) + LOCAL_ID; column < end; column += GROUP) {
      long rank = column + skipped - done;
      store_draw(drawing, row, column, rank < count ? span.start + ranks.positions[rank] : -1);
    }
    drawn_key = is_last ? 0 : ranks.keys[count - 1];
    drawn_position = is_last ? 0 : ranks.positions[count - 1];
    done = is_last ? 0 : done + count;
    row += is_last;
  } while (row < share.end);
}

// Turns the winners of one span's race into positions, or -1 for those that never finished.
KERNEL place_winners(const PlaceWinners *p, long group) {
  if (is_stopped(p->gate)) return;
  Tile tile = find_tile(&p->grid, work_item(group));
  EACH_PIECE (i, tile) {
    Address at = list_item(p->winners, i);
    long position = p->start + bounded(load_index(at, p->winners.size), p->end - p->start);
    store_index(at, p->winners.size,
                *(global WORD *)list_item(p->weights, position) & ~SIGN ? position : -1);
  }
}
