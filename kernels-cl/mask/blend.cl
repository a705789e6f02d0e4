// What walk.cl does to a row whose every element has its own condition.

typedef struct {
  long unused[2];
} Action;

typedef struct {
  bool live;
  Address out, cond, a, b;
  long out_step, cond_step, a_step, b_step;
} Line;

// Beside one-byte elements, conditions travel as they do.
#ifdef U8
typedef Packed Conditions;
#define LOAD_CONDITIONS load_packed
#define CONDITION_WORDS unpack
#else
typedef Bytes Conditions;
#define LOAD_CONDITIONS load_bytes
#define CONDITION_WORDS(cond) CONVERT(WORD, cond)
#endif

typedef struct {
  Packed a, b;
  Conditions cond;
} Loaded;

INLINE bool is_dense(Line line) {
  return line.cond_step == 1 && line.a_step == SIZE && line.b_step == SIZE;
}

INLINE Line as_dense(Line line) {
  line.cond_step = 1;
  line.a_step = line.b_step = SIZE;
  return line;
}

INLINE void prefetch_inputs(Line line, long column) {
  PREFETCH(line.cond + column * line.cond_step);
  PREFETCH(line.a + column * line.a_step);
  PREFETCH(line.b + column * line.b_step);
}

INLINE Loaded load_inputs(Line line, Action action, long column, int first, int last) {
  Loaded loaded = {
      load_packed(line.a + column * line.a_step, line.a_step, first, last),
      load_packed(line.b + column * line.b_step, line.b_step, first, last),
      LOAD_CONDITIONS(line.cond + column * line.cond_step, line.cond_step, first, last)};
  return loaded;
}

// The same for one element, which fills every lane.
INLINE Loaded load_element(Line line, Action action, long column) {
  line.cond += column * line.cond_step;
  line.a += column * line.a_step;
  line.b += column * line.b_step;
  line.cond_step = line.a_step = line.b_step = 0;
  return load_inputs(line, action, 0, 0, LANES);
}

INLINE Packed outcome(Loaded loaded, Action action) {
  return pack(CONDITION_WORDS(loaded.cond) != (Words)0 ? unpack(loaded.a) : unpack(loaded.b));
}
