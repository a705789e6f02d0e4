// The span kernels that never touch the data. In the checks a group takes one share of a flat
// list; elsewhere a work-item takes the spans of its tile.

#include "shared/index.cl"
#include "span/slots.cl"
#include "span/widths.cl"

// The grid has one row for each span, so its divisor splits off the span's number. Good spans that
// are too long to be read directly claim slots. The group then takes its share of the index.
KERNEL check_spans(const CheckSpans *p, long group) {
  local uint lowest[2];
  Share share = find_share(p->shares, group);
  long found = NONE_FOUND, start = 0, end = 0, fault = 0, longest = 0, blocks = 0,
       length = p->each.length;
  bool has_disorder = false;
  if (share.list > 0) share.end = 0;
  EACH_OF_SHARE (i, share) {
    long outer = i, number = split_off(&outer, p->each.grid.row_tiles);
    Bounds bounds = find_bounds(&p->each.grid, &p->each.spans, outer);
    Span span = span_at(&bounds, number);
    bool descends =
        p->order != ANY_ORDER &&
        (span.start > span.end || (number > 0 && span_at(&bounds, number - 1).end > span.start));
    if (p->order == NOTED_ORDER) has_disorder |= descends, descends = false;
    if (found == NONE_FOUND && (descends || is_outside(span, length)))
      found = i, start = span.start, end = span.end, fault = descends ? OUT_OF_ORDER : length;
    if (span.start >= span.end || is_outside(span, length)) continue;
    long terms = span.end - span.start;
    longest = GREATER(longest, terms);
    if (terms < SHORTEST_SLID || !p->slots.longest_direct) continue;
    blocks = LESSER(blocks + terms / FAN, UINT_MAX);
    if (terms > p->slots.longest_direct) claim_slots(&p->slots, outer, number, terms);
  }
  if (has_disorder) atomic_or(REGION(uint, p->disorder), 1u);
  if (blocks && p->most_blocks)
    count_up_to(&p->slots, census_of(&p->slots) + CENSUS_BLOCKS, blocks, p->most_blocks);
  if (GROUP == 1) p->longest[group] = longest;
  // The index's positions follow the spans', so that the group has one lowest fault.
  Share indexes = find_share(p->index_shares, group);
  if (indexes.list > 0 || found != NONE_FOUND) indexes.end = 0;
  long position = find_bad_index(&p->index, indexes);
  if (position != NONE_FOUND)
    found = p->shares.count + position, start = index_at(&p->index, position),
    end = p->index.height, fault = BAD_INDEX;
  if (found_first(lowest, found))
    report(p->check, group, fault == BAD_INDEX ? position : found, start, end, fault);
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

// A span that passes its sequence's length is listed as empty.
KERNEL list_bounds(const ListBounds *p, long group) {
  const SpanWidths *widths = &p->widths;
  Tile tile = find_tile(&p->grid, work_item(group));
  Bounds bounds = find_bounds(&p->grid, &p->spans, tile.outer);
  long length = sequence_length(&p->grid, widths, &p->lengths, tile.outer);
  EACH_ROW (row, tile) {
    long width = widths->min_width + row,
         first = packed_start(widths->length, widths->min_width, width);
    EACH_PIECE (start, tile) {
      if (!widths->padded && start + width > widths->length) break;
      long i = widths->padded ? start * p->grid.rows + row : first + start;
      store_index(cell(bounds.starts, i, 0), bounds.start_size, start);
      store_index(cell(bounds.ends, i, 0), bounds.end_size,
                  start + width > length ? start : start + width);
    }
  }
}
