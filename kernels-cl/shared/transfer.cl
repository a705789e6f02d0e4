// What walk.cl does to a row that comes from one source: a bit-exact copy for a word type,
// dst op= alpha * src for a number type.

typedef struct {
  long op;
  ulong alpha;
} Action;

typedef struct {
  bool live;
  bool zero;  // write zeros and read nothing
  Address out, src;
  long out_step, src_step;
} Line;

typedef struct {
  Words src, dst;
  bool zero;
} Loaded;

INLINE Line line_between(Matrix out, long out_row, Matrix src, long src_row) {
  Line line = {true, false, cell(out, out_row, 0), cell(src, src_row, 0), out.column, src.column};
  return line;
}

INLINE bool is_dense(Line line) { return line.src_step == SIZE && !line.zero; }

INLINE Line as_dense(Line line) {
  line.src_step = SIZE;
  line.zero = false;
  return line;
}

INLINE void prefetch_inputs(Line line, long column) { PREFETCH(line.src + column * line.src_step); }

INLINE Loaded load_inputs(Line line, Action action, long column, int first, int last) {
  Loaded loaded = {(Words)0, (Words)0, line.zero};
  if (line.zero) return loaded;
  loaded.src = load_words(line.src + column * line.src_step, line.src_step, first, last);
#ifdef ARITHMETIC
  if (reads_destination(action.op))
    loaded.dst = load_words(line.out + column * line.out_step, line.out_step, first, last);
#endif
  return loaded;
}

// The same for one element, which fills every lane.
INLINE Loaded load_element(Line line, Action action, long column) {
  line.src += column * line.src_step;
  line.out += column * line.out_step;
  line.src_step = line.out_step = 0;
  return load_inputs(line, action, 0, 0, LANES);
}

INLINE Words outcome(Loaded loaded, Action action) {
#ifdef ARITHMETIC
  if (!loaded.zero)
    return encode(
        apply(action.op, from_bits(action.alpha), decode(loaded.src), decode(loaded.dst)));
#endif
  return loaded.src;
}
