// The first step of top_k: either picks the best of each list as it is read, or stores all the keys
// for select.cl.
//
// -D one of U8, U16, U32, U64

#include "sample/top_keys.cl"

// A work-item stores the keys of its pieces. The grid's row 0 is list `first`.
KERNEL store_keys(const StoreKeys *p, long group) {
  Tile tile = find_tile(&p->grid, work_item(group));
  long n = p->grid.width;
  EACH_ROW (row, tile) {
    Source source = {find_matrix(&p->lists.grid, &p->lists.x, p->first + row), p->lists.order};
    EACH_PIECE (piece, tile) {
      Keys keys = load_keys(&source, piece * LANES, n);
      store_halves(&p->keys, row * n + piece * LANES, lanes_before(n, piece * LANES),
                   CONVERT(uint, keys >> (8 * sizeof(KEY) - 32)), CONVERT(uint, keys));
    }
  }
}

// A group picks the best of each of its tasks.
HEAVY_KERNEL pick_top(const PickTop *p, long group) {
  local Ranks ranks;
  local PickState pick;
  Share tasks = find_share(p->picking.tasks, group);
  long task = tasks.begin;
  do {
    Share share = find_share(p->picking.shares, task);
    Source source = {find_matrix(&p->lists.grid, &p->lists.x, share.list), p->lists.order};
    int count = find_best(&source, share.begin, share.end, (int)p->picking.wanted, &ranks, &pick);
    store_picks(&p->picking, task, &ranks, count);
  } while (++task < tasks.end);
}
