// Lists that put terms in order, or lead from a term to its span. A work-item takes the items of
// its tile.

#include "shared/entries.cl"
#include "shared/fault.cl"
#include "span/bounds.cl"
#include "span/rows.cl"

// Where the cluster of place i starts. Past the last place, that is where the groups end.
INLINE long start_of_cluster(const Entries *entries, long i) {
  return count_below(entries,
                     i < entries->layout.count ? key_at(entries, i) : entries->layout.no_key);
}

KERNEL unpack_groups(const UnpackGroups *p, long group) {
  Tile tile = find_tile(&p->grid, work_item(group));
  Entries entries = find_entries(p->entries, 0);
  long keys = p->by_place ? 0 : p->keys;
  long below = tile.piece < LESSER(tile.piece_end, keys) ? count_below(&entries, tile.piece) : 0;
  EACH_PIECE (i, tile) {
    if (i < entries.layout.count) p->order[i] = position_at(&entries, i);
    if (i < p->keys) p->offsets[i] = p->by_place ? start_of_cluster(&entries, i) : below;
    if (!GPU && i < keys && has_key(&entries, below, i)) below = find_edge(&entries, below, 1) + 1;
  }
}

// For spans that ascend.
KERNEL find_owners(const FindOwners *p, long group) {
  if (is_stopped(p->gate)) return;
  Tile tile = find_tile(&p->grid, work_item(group));
  Bounds bounds = find_bounds(&p->grid, &p->spans, 0);
  long number = spans_ended_by(&bounds, p->count, tile.piece);
  EACH_PIECE (i, tile) {
    while (!GPU && number < p->count && span_at(&bounds, number).end <= i) number++;
    p->owners[i] = number < p->count && span_at(&bounds, number).start <= i ? number : -1;
  }
}

// Tells the terms that are kept from padding. With `ids`, a term is marked with its group, or with
// -1 if it is padding. Otherwise it is marked with 1 or 0.
KERNEL mark_kept(const MarkKept *p, long group) {
  Tile tile = find_tile(&p->grid, work_item(group));
  EACH_PIECE (i, tile) {
    long row = listed_at(p->index, i);
    bool is_kept = (ulong)row < (ulong)p->height && row != p->padding;
    p->kept[i] = !p->ids.size ? is_kept : is_kept ? listed_at(p->ids, i) : -1;
  }
}

// The marks have been scanned. Padding goes last, and names a row, since sliding nodes read it.
KERNEL place_kept(const PlaceKept *p, long group) {
  const MarkKept *marks = &p->marks;
  Tile tile = find_tile(&marks->grid, work_item(group));
  EACH_PIECE (i, tile) {
    long row = listed_at(marks->index, i), before = marks->kept[i];
    long place = marks->kept[i + 1] > before ? before : marks->kept[marks->grid.width] + i - before;
    p->places[i] = place;
    p->order[place] = i;
    p->rows[place] = GREATER(row, 0);
  }
}

// The check that follows reads every span, even in a call that has failed.
KERNEL renumber_spans(const RenumberSpans *p, long group) {
  Tile tile = find_tile(&p->each.grid, work_item(group));
  Bounds bounds = find_bounds(&p->each.grid, &p->each.spans, tile.outer);
  EACH_ROW (i, tile) {
    Span span = span_at(&bounds, i);
    if (is_stopped(p->gate) || span.start > span.end) span.start = span.end = 0;
    global long *renumbered = p->bounds + 2 * (tile.outer * p->each.grid.rows + i);
    renumbered[0] = p->kept[span.start];
    renumbered[1] = p->kept[span.end];
  }
}

// Turns places into the terms that stand there.
KERNEL name_winners(const NameWinners *p, long group) {
  if (is_stopped(p->gate)) return;
  Tile tile = find_tile(&p->grid, work_item(group));
  Matrix winners = find_matrix(&p->grid, &p->winners.at, tile.outer);
  EACH_ROW (row, tile)
    EACH_PIECE (column, tile) {
      Address at = cell(winners, row, column);
      long place = load_index(at, p->winners.size);
      if (place >= 0)
        store_index(at, p->winners.size, listed_at(p->order, bounded(place, p->count)));
    }
}

// Lists the same spans for the sequence read backwards. The check that follows reads every span,
// even in a call that has failed.
KERNEL mirror_spans(const MirrorSpans *p, long group) {
  Tile tile = find_tile(&p->each.grid, work_item(group));
  Bounds bounds = find_bounds(&p->each.grid, &p->each.spans, tile.outer);
  EACH_ROW (i, tile) {
    Span span = span_at(&bounds, i);
    if (is_stopped(p->gate) || span.start > span.end) span.start = span.end = 0;
    global long *mirrored = p->bounds + 2 * ((tile.outer + 1) * p->each.grid.rows - 1 - i);
    mirrored[0] = p->each.length - span.end;
    mirrored[1] = p->each.length - span.start;
  }
}

// Lists for each term the span that its result in a scan is the reduction of. The grid has a row
// for each term, and the `count` spans ascend.
KERNEL list_prefixes(const ListPrefixes *p, long group) {
  Tile tile = find_tile(&p->each.grid, work_item(group));
  Bounds bounds = find_bounds(&p->each.grid, &p->each.spans, tile.outer);
  bool has_failed = is_stopped(p->gate);
  EACH_ROW (i, tile) {
    long number = spans_ended_by(&bounds, p->count, i);
    long start = number < p->count ? span_at(&bounds, number).start : LONG_MAX;
    bool has_span = start <= i && !has_failed;
    global long *prefix =
        p->bounds + 2 * (tile.outer * p->each.length + (has_failed ? i : listed_at(p->order, i)));
    prefix[0] = has_span ? start : 0;
    prefix[1] = has_span ? i + !p->is_exclusive : 0;
  }
}
