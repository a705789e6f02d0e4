// The span kernels that never touch the data. In the checks a group takes one share of a flat
// list; elsewhere a work-item takes the spans of its tile.

#include "shared/fault.cl"
#include "span/bounds.cl"
#include "span/marks.cl"

// The grid has one row for each span, so its divisor splits off the span's number. Good spans that
// are too long to be read directly mark their nodes.
KERNEL check_spans(const CheckSpans *p, long group) {
  local uint lowest[2];
  Share share = find_share(p->shares, group);
  long found = NONE_FOUND, start = 0, end = 0, longest = 0;
  EACH_OF_SHARE (i, share) {
    long outer = i, number = split_off(&outer, p->each.grid.row_tiles);
    Bounds bounds = find_bounds(&p->each.grid, &p->each.spans, outer);
    Span span = span_at(&bounds, number);
    if (found == NONE_FOUND && is_outside(span, p->each.length))
      found = i, start = span.start, end = span.end;
    if (span.start >= span.end || is_outside(span, p->each.length)) continue;
    longest = GREATER(longest, span.end - span.start);
    if (span.end - span.start > p->longest_direct)
      mark_range(&p->marks, outer, p->each.length, span.start, span.end);
  }
  if (GROUP == 1) p->longest[group] = longest;
  if (found_first(lowest, found)) report(p->check, group, found, start, end, p->each.length);
}

KERNEL check_lengths(const CheckLengths *p, long group) {
  local uint lowest[2];
  Share share = find_share(p->shares, group);
  long found = NONE_FOUND, bad = 0;
  EACH_OF_SHARE (i, share) {
    long value = load_index(find_matrix(&p->grid, &p->lengths.at, i).base, p->lengths.size);
    if (found == NONE_FOUND && (value < 0 || value > p->length)) found = i, bad = value;
  }
  if (found_first(lowest, found)) report(p->check, group, found, bad, p->length, 0);
}

// Writes `room` entries (entries.cl) for each span: its blocks, then ones to ignore.
KERNEL list_blocks(const ListBlocks *p, long group) {
  Tile tile = find_tile(&p->each.grid, work_item(group));
  Bounds bounds = find_bounds(&p->each.grid, &p->each.spans, tile.outer);
  EACH_ROW (i, tile) {
    Span span = span_at(&bounds, i);
    // The sort that follows reads every entry, even in a call that has failed its check.
    if (is_stopped(p->gate)) span.end = span.start;
    for (long slot = 0; slot < p->room; slot++) {
      long key = 2 * p->each.length;
      if (span.start < span.end) {
        int level = LESSER(lowest_bit(span.start), highest_bit(span.end - span.start));
        key = block_number(level, span.start);
        span.start += 1l << level;
      }
      p->entries[(tile.outer * p->each.grid.rows + i) * p->room + slot] =
          (ulong)key << p->position_bits | (ulong)i;
    }
  }
}

KERNEL list_bounds(const ListBounds *p, long group) {
  Tile tile = find_tile(&p->grid, work_item(group));
  Bounds bounds = find_bounds(&p->grid, &p->spans, 0);
  long length = p->length, min_width = p->min_width;
  EACH_ROW (row, tile) {
    long width = min_width + row, first = packed_start(length, min_width, width);
    EACH_PIECE (start, tile) {
      if (start + width > length) break;
      store_index(cell(bounds.starts, first + start, 0), bounds.start_size, start);
      store_index(cell(bounds.ends, first + start, 0), bounds.end_size, start + width);
    }
  }
}
