// The span kernels that never touch the data. In the checks a group takes one share of a flat
// list; elsewhere a work-item takes the spans of its tile.

// The grid has one row for each span, so its divisor splits off the span's number.
KERNEL check_spans(CHECK, Grid grid, Shares shares, BOUNDS, long length) {
  local uint lowest;
  Share share = group_share(shares);
  long found = NONE_FOUND;
  Span bad = {0, 0};
  EACH_OF_SHARE (i, share) {
    long outer = i, number = split_off(&outer, grid.row_tiles);
    Bounds bounds = FIND_BOUNDS(outer);
    Span span = span_at(&bounds, number);
    if (found == NONE_FOUND && is_outside(span, length)) {
      found = i;
      bad = span;
    }
  }
  if (found_first(&lowest, share, found)) report(faults, check, found, bad.start, bad.end, length);
}

KERNEL check_lengths(CHECK, Grid grid, Shares shares, OPERAND(lengths), long size, long length) {
  local uint lowest;
  Share share = group_share(shares);
  long found = NONE_FOUND, bad = 0;
  EACH_OF_SHARE (i, share) {
    long value = load_index(MATRIX(lengths, i).base, size);
    if (found == NONE_FOUND && (value < 0 || value > length)) {
      found = i;
      bad = value;
    }
  }
  if (found_first(&lowest, share, found)) report(faults, check, found, bad, length, 0);
}

// Marks the tree nodes that some span is joined from, so that no others are built. A word holds
// the marks of FAN siblings, which makes a run one atomic.
KERNEL mark_nodes(Grid grid, GATE, BOUNDS, long length, long longest_direct, long node_count,
                  global uint *marks) {
  if (STOPPED) return;
  Tile tile = find_tile(&grid, get_global_id(0));
  Bounds bounds = FIND_BOUNDS(tile.outer);
  marks += tile.outer * node_count;
  EACH_ROW (i, tile) {
    Span span = span_at(&bounds, i);
    if (span.start >= span.end || span.end - span.start <= longest_direct) continue;
    while (span.start < span.end) {
      Run run = first_run(span.start, span.end);
      if (run.level > 0) {
        long node = span.start >> (run.level * FAN_BITS);
        atomic_or(&marks[level_start(length, run.level) + node / FAN], ((1u << run.count) - 1)
                                                                           << (node % FAN));
      }
      span.start += terms_in(run);
    }
  }
}

// Writes `room` entries (entries.cl) for each span: its blocks, then ones to ignore.
KERNEL list_blocks(Grid grid, GATE, BOUNDS, long length, long room, long position_bits,
                   global ulong *entries) {
  Tile tile = find_tile(&grid, get_global_id(0));
  Bounds bounds = FIND_BOUNDS(tile.outer);
  EACH_ROW (i, tile) {
    Span span = span_at(&bounds, i);
    // The sort that follows reads every entry, even in a call that has failed its check.
    if (STOPPED) span.end = span.start;
    for (long slot = 0; slot < room; slot++) {
      long key = 2 * length;
      if (span.start < span.end) {
        int level = LESSER(lowest_bit(span.start), highest_bit(span.end - span.start));
        key = block_number(level, span.start);
        span.start += 1l << level;
      }
      entries[(tile.outer * grid.rows + i) * room + slot] = (ulong)key << position_bits | (ulong)i;
    }
  }
}

// The grid has a row for each width and a piece for each start.
KERNEL list_bounds(Grid grid, BOUNDS, long length, long min_width) {
  Tile tile = find_tile(&grid, get_global_id(0));
  Bounds bounds = FIND_BOUNDS(0);
  EACH_ROW (row, tile) {
    long width = min_width + row, first = packed_start(length, min_width, width);
    EACH_PIECE (start, tile) {
      if (start + width > length) break;
      store_index(cell(bounds.starts, first + start, 0), start_size, start);
      store_index(cell(bounds.ends, first + start, 0), end_size, start + width);
    }
  }
}
