// The span kernels that never touch the data. In the checks a group takes one share of a flat
// list; elsewhere a work-item takes the spans of its tile.

#include "shared/index.cl"
#include "span/slots.cl"
#include "span/widths.cl"

// Later kernels read this copy of span i, which lies inside the sequence whatever the caller's
// lists hold by then. An empty span stays empty, and spans that ascend still do.
INLINE void keep_span(const CheckSpans *p, long i, Span span) {
  if (!p->kept.size) return;
  long length = p->each.length;
  store_index(list_item(p->kept, i), p->kept.size, LESSER(GREATER(span.start, 0), length));
  store_index(list_item(p->kept, p->shares.count + i), p->kept.size,
              LESSER(GREATER(span.end, 0), length));
}

// cpu: nearly all spans are one dense list, with no end before its start, which vectors can see
// from signs alone. Gives whether these are so, and need no slots. Both lists have numbers of
// `size`.
INLINE bool are_plain_in(const CheckSpans *p, Share share, long size, bool keeps,
                         SpanFindings *findings) {
  Address starts = only_matrix(&p->each.spans.starts.at).base;
  Address ends = only_matrix(&p->each.spans.ends.at).base;
  global int *restrict kept_starts = (global int *)list_item(p->kept, 0);
  global int *restrict kept_ends = kept_starts + p->shares.count;
  ulong signs = 0, overlaps = 0, length = p->each.length, full = 0;
  long most = 0;
  EACH_OF_SHARE (i, share) {
    ulong start = load_index(starts + i * size, size), end = load_index(ends + i * size, size);
    ulong terms = end - start;
    signs |= start | end | terms | (length - end);
    most = GREATER(most, (long)terms);
    full += terms >= SHORTEST_SLID ? terms / FAN : 0;
    if (keeps) {
      kept_starts[i] = (int)start;
      kept_ends[i] = (int)end;
    }
  }
  for (long i = GREATER(share.begin, 1); i < share.end && p->order != ANY_ORDER; i++)
    overlaps |=
        (ulong)load_index(starts + i * size, size) - load_index(ends + (i - 1) * size, size);
  if ((signs | (p->order >= DEMANDED_ORDER ? overlaps : 0)) >> 63) return false;
  if (p->order == DEMANDED_FROM_ZERO && share.end > 0 && load_index(starts, size) != 0)
    return false;
  if (p->slots.capacity && most > p->slots.longest_direct) return false;
  findings->longest = most;
  findings->blocks = (long)LESSER(full, UINT_MAX);
  findings->has_disorder = overlaps >> 63;
  return true;
}

INLINE bool are_plain(const CheckSpans *p, Share share, SpanFindings *findings) {
  const SpanLists *lists = &p->each.spans;
  long size = lists->starts.size;
  bool are_dense = lists->ends.size == size && only_matrix(&lists->starts.at).row == size &&
                   only_matrix(&lists->ends.at).row == size;
  if (GROUP > 1 || p->each.grid.rows != p->shares.count || !are_dense || p->kept.size == 8)
    return false;
  // The compiler takes the loop in vectors only where it knows the size, and whether it stores.
  if (p->kept.size)
    return size == 8 ? are_plain_in(p, share, 8, true, findings)
                     : are_plain_in(p, share, 4, true, findings);
  return size == 8 ? are_plain_in(p, share, 8, false, findings)
                   : are_plain_in(p, share, 4, false, findings);
}

// The grid has one row for each span, so its divisor splits off the span's number. Good spans that
// are too long to be read directly claim slots. The group then takes its share of the index.
KERNEL check_spans(const CheckSpans *p, long group) {
  local uint lowest[2];
  local uint group_blocks;
  if (LOCAL_ID == 0) group_blocks = 0;
  BARRIER();
  Share share = find_share(p->shares, group);
  long found = NONE_FOUND, start = 0, end = 0, fault = 0, length = p->each.length;
  SpanFindings plain = {0, 0, 0};
  if (share.list > 0 || are_plain(p, share, &plain)) share.end = 0;
  long longest = plain.longest, blocks = plain.blocks;
  bool has_disorder = plain.has_disorder;
  EACH_OF_SHARE (i, share) {
    long outer = i, number = split_off(&outer, p->each.grid.row_tiles);
    Bounds bounds = find_bounds(&p->each.grid, &p->each.spans, outer);
    Span span = span_at(&bounds, number);
    keep_span(p, i, span);
    bool descends =
        p->order != ANY_ORDER &&
        (span.start > span.end || (number > 0 && span_at(&bounds, number - 1).end > span.start));
    if (p->order == NOTED_ORDER) {
      has_disorder |= descends;
      descends = false;
    }
    bool starts_late = p->order == DEMANDED_FROM_ZERO && number == 0 && span.start != 0;
    if (found == NONE_FOUND && (starts_late || descends || is_outside(span, length))) {
      found = i;
      start = span.start;
      end = span.end;
      fault = starts_late ? NOT_FROM_ZERO : descends ? OUT_OF_ORDER : length;
    }
    if (span.start >= span.end || is_outside(span, length)) continue;
    long terms = span.end - span.start;
    longest = GREATER(longest, terms);
    if (terms < SHORTEST_SLID) continue;
    blocks = LESSER(blocks + terms / FAN, UINT_MAX);
    if (p->slots.capacity && terms > p->slots.longest_direct)
      claim_slots(&p->slots, outer, number, terms, p->most_blocks > 0);
  }
  if (has_disorder && !p->has_findings) atomic_or(REGION(uint, p->disorder), 1u);
  // Small counts go through local memory, since a GPU's atomics on one word take turns.
  bool is_small = GROUP > 1 && blocks < UINT_MAX / GROUP;
  if (blocks && p->most_blocks && is_small) atomic_add(&group_blocks, (uint)blocks);
  if (p->has_findings) {
    global SpanFindings *own = p->findings + group;
    own->longest = longest;
    own->blocks = blocks;
    own->has_disorder = has_disorder;
  }
  // The index's positions follow the spans', so that the group has one lowest fault.
  Share indexes = find_share(p->index_shares, group);
  if (indexes.list > 0 || found != NONE_FOUND) indexes.end = 0;
  long position = find_bad_index(&p->index, indexes);
  if (position != NONE_FOUND) {
    found = p->shares.count + position;
    start = index_at(&p->index, position);
    end = p->index.height;
    fault = BAD_INDEX;
  }
  if (found_first(lowest, found) && p->check.call)
    report(p->check, group, fault == BAD_INDEX ? position : found, start, end, fault);
  blocks = (is_small ? 0 : blocks) + (LOCAL_ID == 0 ? group_blocks : 0);
  if (blocks && p->most_blocks)
    count_up_to(&p->slots, counters_of(&p->slots) + COUNTER_BLOCKS, blocks, p->most_blocks, true);
}

KERNEL check_lengths(const CheckLengths *p, long group) {
  local uint lowest[2];
  Share share = find_share(p->shares, group);
  long found = NONE_FOUND, bad = 0;
  EACH_OF_SHARE (i, share) {
    long value = load_index(find_matrix(&p->grid, &p->lengths.at, i).base, p->lengths.size);
    if (found == NONE_FOUND && (value < 0 || value > p->length)) {
      found = i;
      bad = value;
    }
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
