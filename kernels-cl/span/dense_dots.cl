// The dot products of dots.cl on a CPU, with the same bits, where both arrays are dense rows of one
// type. A work-item takes some terms. It takes all the heads of a term together, since they share
// their rows.
//
// For each term it first lists the running sums of all the heads, and then adds up those of each.
// A head of up to DOT_SUMS features has one product in each running sum. The loops are plain, and
// the compiler takes them in vectors.

#include "shared/fault.cl"
#include "shared/stored.cl"
#include "span/rows.cl"

#define LISTED 256
#define TERMS_AHEAD 8

INLINE NUMBER product_at(Address a, Address b, long column) {
  return passed_on(load_stored(a + column * ELEMENT_SIZE), load_stored(b + column * ELEMENT_SIZE));
}

// The host has seen to it that each running sum is one block.
INLINE void sum_wide_head(Address a, Address b, int width, NUMBER *restrict sums) {
  NUMBER own[DOT_SUMS];
  UNROLLED for (int j = 0; j < DOT_SUMS; j++)
    own[j] = 0;
  int column = 0;
  ROLLED for (; column + DOT_SUMS <= width; column += DOT_SUMS) UNROLLED
    for (int j = 0; j < DOT_SUMS; j++) own[j] += product_at(a, b, column + j);
  UNROLLED for (int j = 0; j < DOT_SUMS; j++)
    sums[j] = own[j];
  ROLLED for (int j = 0; column + j < width; j++)
    sums[j] += product_at(a, b, column + j);
}

// Each of the heads has `each` running sums.
INLINE void add_up(const NUMBER *sums, int heads, int each, Address out, long step) {
  for (int head = 0; head < heads; head++) {
    NUMBER sum = 0;
    for (int j = 0; j < each; j++) sum += sums[head * each + j];
    *(global NUMBER *)(out + head * step) = sum;
  }
}

INLINE void dot_heads(Address a, Address b, int heads, int width, Address out, long step) {
  NUMBER sums[LISTED];
  if (width > DOT_SUMS) {
    ROLLED for (int head = 0; head < heads; head++) {
      long first = head * width * ELEMENT_SIZE;
      sum_wide_head(a + first, b + first, width, sums + head * DOT_SUMS);
    }
  } else {
    _Pragma("clang loop interleave_count(1)") for (int column = 0; column < heads * width; column++)
        sums[column] = product_at(a, b, column);
  }
  if (width == 1 && step == SIZE)
    add_up(sums, heads, 1, out, SIZE);
  else if (width >= DOT_SUMS)
    add_up(sums, heads, DOT_SUMS, out, step);
  else if (width == 8)
    add_up(sums, heads, 8, out, step);
  else
    add_up(sums, heads, width, out, step);
}

KERNEL dot_dense(const DotDense *p, long group) {
  const DotRows *all = &p->rows;
  if (is_stopped(all->gate)) return;
  const Grid *grid = &all->grid;
  Tile tile = find_tile(grid, work_item(group));
  Matrix a = find_data(grid, &all->a, tile.outer);
  Matrix b = find_data(grid, &all->b, tile.outer);
  Matrix out = find_data(grid, &all->out, tile.outer);
  int width = (int)p->head_width;
  int heads = (int)grid->width / width;
  int together = LISTED / LESSER(width, DOT_SUMS);
  long row_bytes = grid->width * ELEMENT_SIZE;
  EACH_ROW (i, tile) {
    long later = LESSER(i + TERMS_AHEAD, grid->rows - 1);
    Address later_a = a.base + listed_at(all->owners, later) * a.row;
    Address later_b = b.base + listed_at(all->index, later) * b.row;
    ROLLED for (long at = 0; at < LESSER(row_bytes, 8 * CACHE_LINE); at += CACHE_LINE) {
      PREFETCH(later_a + at);
      PREFETCH(later_b + at);
    }
    long owner = owner_of(all->owners, i, all->a_height);
    long row = row_named(all->index, i, all->b_height);
    ROLLED for (int head = 0; head < heads && owner < 0; head++)
      *(global NUMBER *)cell(out, i, head) = 0;
    ROLLED for (int head = 0; head < heads && owner >= 0; head += together) {
      long first = head * width * ELEMENT_SIZE;
      dot_heads(a.base + owner * a.row + first, b.base + row * b.row + first,
                LESSER(together, heads - head), width, cell(out, i, head), out.column);
    }
  }
}
