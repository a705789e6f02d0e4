// Weighted draws with replacement, and the checks of all weights.

#include "sample/cumulative.cl"
#include "sample/short_rows.cl"
#include "sample/span_weights.cl"

// gpu: one group does it all, for a single short row and a few draws.
HEAVY_KERNEL draw_alone(const DrawAlone *p, long group) {
#if GPU
  local Survey found_here;
  local uint lowest[2];
  local ulong room[SCAN_ROOM], parts[PARTS * GROUP];
  survey_share(&p->surveying, 0, &found_here, lowest);
  GLOBAL_BARRIER();
  sum_share(&p->summing, 0, room, parts, lowest);
  GLOBAL_BARRIER();
  const Grid *grid = &p->drawing.grid;
  for (long id = LOCAL_ID; id < grid->tiles && !is_stopped(p->gate); id += GROUP)
    draw_tile(&p->drawing, &p->summing.bins, false, find_tile(grid, id));
#endif
}
