// What walk.cl does to a row that comes from one source: a bit-exact copy for a word type,
// dst op= alpha * src for a number type.

#include "shared/codec.cl"
#include "shared/grid.cl"

#define ONE_SOURCE

// Where one row comes from and goes.
typedef struct {
  bool live;
  bool zero;  // write zeros and read nothing
  Address out, src;
  long out_step, src_step;
} Route;

typedef struct {
  Packed src, dst;
  bool zero;
} Loaded;

INLINE Route route_between(Matrix out, long out_row, Matrix src, long src_row) {
  Route route = {true, false, cell(out, out_row, 0), cell(src, src_row, 0), out.column, src.column};
  return route;
}

// From b's row into a's, or else the other way.
INLINE Route route_either_way(bool into_a, Matrix a, long a_row, Matrix b, long b_row) {
  return route_between(either(into_a, a, b), into_a ? a_row : b_row, either(into_a, b, a),
                       into_a ? b_row : a_row);
}

INLINE Route either_route(bool first, Route a, Route b) {
  Route route = {first ? a.live : b.live,         first ? a.zero : b.zero,
                 first ? a.out : b.out,           first ? a.src : b.src,
                 first ? a.out_step : b.out_step, first ? a.src_step : b.src_step};
  return route;
}

INLINE bool is_dense(Route route) { return route.src_step == SIZE && !route.zero; }

INLINE Route as_dense(Route route) {
  route.src_step = SIZE;
  route.zero = false;
  return route;
}

INLINE void prefetch_inputs(Route route, long column) {
  PREFETCH(route.src + column * route.src_step);
}

INLINE void load_inputs(const Route *route, Action action, long column, int first, int last,
                        Loaded *loaded) {
  loaded->src = loaded->dst = (Packed)0;
  loaded->zero = route->zero;
  if (route->zero) return;
  Address src = route->src + column * route->src_step;
#ifdef ARITHMETIC
  loaded->src = load_as(action.from, src, route->src_step, first, last);
  Address dst = route->out + column * route->out_step;
  if (reads_destination(action.op))
    loaded->dst = load_as(action.to, dst, route->out_step, first, last);
#else
  loaded->src = load_packed(src, route->src_step, first, last);
#endif
}

// A route on which one element fills every lane.
INLINE Route only_element(Route route, long column) {
  route.src += column * route.src_step;
  route.out += column * route.out_step;
  route.src_step = route.out_step = 0;
  return route;
}

INLINE Packed outcome(const Loaded *loaded, Action action) {
#ifdef ARITHMETIC
  Numbers src = decode(unpack(loaded->src)), dst = decode(unpack(loaded->dst));
  if (!loaded->zero) return pack(encode(apply(action.op, from_bits(action.alpha), src, dst)));
#endif
  return loaded->src;
}

#include "shared/walk.cl"
