// `where` with a condition for every element.

#include "shared/grid.cl"
#include "shared/lanes.cl"

typedef struct {
  bool live;
  Address out, cond, a, b;
  long out_step, cond_step, a_step, b_step;
} Route;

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

// All are live.
INLINE Route either_route(bool first, Route a, Route b) { return a; }

INLINE bool is_dense(Route route) {
  return route.cond_step == 1 && route.a_step == SIZE && route.b_step == SIZE;
}

INLINE Route as_dense(Route route) {
  route.cond_step = 1;
  route.a_step = route.b_step = SIZE;
  return route;
}

INLINE void prefetch_inputs(Route route, long column) {
  PREFETCH(route.cond + column * route.cond_step);
  PREFETCH(route.a + column * route.a_step);
  PREFETCH(route.b + column * route.b_step);
}

INLINE void load_inputs(const Route *route, Action action, long column, int first, int last,
                        Loaded *loaded) {
  loaded->a = load_packed(route->a + column * route->a_step, route->a_step, first, last);
  loaded->b = load_packed(route->b + column * route->b_step, route->b_step, first, last);
  loaded->cond =
      LOAD_CONDITIONS(route->cond + column * route->cond_step, route->cond_step, first, last);
}

// A route on which one element fills every lane.
INLINE Route only_element(Route route, long column) {
  route.cond += column * route.cond_step;
  route.a += column * route.a_step;
  route.b += column * route.b_step;
  route.cond_step = route.a_step = route.b_step = 0;
  return route;
}

INLINE Packed outcome(const Loaded *loaded, Action action) {
  return pack(CONDITION_WORDS(loaded->cond) != (Words)0 ? unpack(loaded->a) : unpack(loaded->b));
}

#include "shared/walk.cl"

#include "mask/where.cl"

INLINE Route locate(const Job *job, long row) {
  Route route = {true,
                 cell(job->out, row, 0),
                 cell(job->cond, row, 0),
                 cell(job->a, row, 0),
                 cell(job->b, row, 0),
                 job->out.column,
                 job->cond.column,
                 job->a.column,
                 job->b.column};
  return route;
}
