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
  Packed src, dst;
  bool zero;
} Loaded;

INLINE Line line_between(Matrix out, long out_row, Matrix src, long src_row) {
  Line line = {true, false, cell(out, out_row, 0), cell(src, src_row, 0), out.column, src.column};
  return line;
}

// From b's row into a's, or else the other way.
INLINE Line line_either_way(bool into_a, Matrix a, long a_row, Matrix b, long b_row) {
  return line_between(either(into_a, a, b), into_a ? a_row : b_row, either(into_a, b, a),
                      into_a ? b_row : a_row);
}

INLINE bool is_dense(Line line) { return line.src_step == SIZE && !line.zero; }

INLINE Line as_dense(Line line) {
  line.src_step = SIZE;
  line.zero = false;
  return line;
}

INLINE void prefetch_inputs(Line line, long column) { PREFETCH(line.src + column * line.src_step); }

INLINE Loaded load_inputs(Line line, Action action, long column, int first, int last) {
  Loaded loaded = {(Packed)0, (Packed)0, line.zero};
  if (line.zero) return loaded;
  loaded.src = load_packed(line.src + column * line.src_step, line.src_step, first, last);
#ifdef ARITHMETIC
  if (reads_destination(action.op))
    loaded.dst = load_packed(line.out + column * line.out_step, line.out_step, first, last);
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

INLINE Packed outcome(Loaded loaded, Action action) {
#ifdef ARITHMETIC
  Numbers src = decode(unpack(loaded.src)), dst = decode(unpack(loaded.dst));
  if (!loaded.zero) return pack(encode(apply(action.op, from_bits(action.alpha), src, dst)));
#endif
  return loaded.src;
}
