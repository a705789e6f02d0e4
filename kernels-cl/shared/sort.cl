// One pass of a stable radix sort of equally long lists: count the digits of each share, scan the
// counts (scan.cl), move the entries. A group takes one share.
//
// -D PAIRS  an entry is a key and a payload; otherwise it is one word

#include "shared/grid.cl"
#include "shared/group.cl"

#ifdef PAIRS
typedef ulong2 Entry;
#define KEY(entry) ((entry).x)
#else
typedef ulong Entry;
#define KEY(entry) (entry)
#endif

#define DIGITS (1 << (GPU ? GPU_DIGIT_BITS : DIGIT_BITS))

INLINE int digit_of(Digit digit, Entry entry) {
  return (int)(KEY(entry) >> digit.shift) & ((int)digit.values - 1);
}

INLINE global ulong *count_of(const CountDigits *pass, Share share, int digit) {
  return pass->counts + (share.list * pass->digit.values + digit) * pass->shares.per_list.value +
         share.number;
}

INLINE global const Entry *list_of(const CountDigits *pass, Share share) {
  return (global const Entry *)pass->entries + share.list * pass->shares.count;
}

KERNEL count_digits(const CountDigits *p, long group) {
  local uint tally[DIGITS];
  Share share = find_share(p->shares, group);
  global const Entry *entries = list_of(p, share);
  for (int digit = SEAT; digit < p->digit.values; digit += GROUP) tally[digit] = 0;
  BARRIER();
  EACH_OF_SHARE (i, share) COUNT_ONE(&tally[digit_of(p->digit, entries[i])]);
  BARRIER();
  for (int digit = SEAT; digit < p->digit.values; digit += GROUP)
    *count_of(p, share, digit) = tally[digit];
}

#if GPU

#define SHARE (GROUP * SORT_PER_ITEM)
// A spare word after every 32 spreads the work-items' tags over the memory banks.
INLINE int spread(int place) { return place + place / 32; }

// Sorts the share's (digit, position) tags in local memory, two bits at a time, so that entries
// with one digit are then written side by side.
KERNEL move_entries(const MoveEntries *p, long group) {
  local uint tags[SHARE + SHARE / 32];
  local ulong room[SCAN_ROOM];
  local long bases[DIGITS];
  Share share = find_share(p->pass.shares, group);
  int count = (int)(share.end - share.begin);
  global const Entry *entries = list_of(&p->pass, share) + share.begin;
  global Entry *sorted = (global Entry *)p->sorted;
  for (int i = SEAT; i < SHARE; i += GROUP)
    tags[spread(i)] =
        (uint)(i < count ? digit_of(p->pass.digit, entries[i]) : DIGITS - 1) << 16 | i;
  BARRIER();

  for (int bit = 0; (1 << bit) < p->pass.digit.values; bit += 2) {
    // Four 16-bit counters ride in one word.
    uint mine[SORT_PER_ITEM];
    ulong tally = 0, total;
    UNROLLED for (int i = 0; i < SORT_PER_ITEM; i++) {
      mine[i] = tags[spread(SEAT * SORT_PER_ITEM + i)];
      tally += 1ul << 16 * (mine[i] >> (16 + bit) & 3);
    }
    ulong places = group_scan(room, tally, &total);
    places += (total << 16) + (total << 32) + (total << 48);
    UNROLLED for (int i = 0; i < SORT_PER_ITEM; i++) {
      int counter = 16 * (mine[i] >> (16 + bit) & 3);
      tags[spread((int)(places >> counter & 0xffff))] = mine[i];
      places += 1ul << counter;
    }
    BARRIER();
  }

  for (int i = SEAT; i < count; i += GROUP) {
    uint digit = tags[spread(i)] >> 16;
    if (i == 0 || tags[spread(i - 1)] >> 16 != digit)
      bases[digit] = (long)*count_of(&p->pass, share, digit) - i;
  }
  BARRIER();
  for (int i = SEAT; i < count; i += GROUP)
    sorted[bases[tags[spread(i)] >> 16] + i] = entries[tags[spread(i)] & 0xffff];
}

#else

KERNEL move_entries(const MoveEntries *p, long group) {
  local ulong places[DIGITS];
  Share share = find_share(p->pass.shares, group);
  global const Entry *entries = list_of(&p->pass, share);
  global Entry *sorted = (global Entry *)p->sorted;
  for (int digit = 0; digit < p->pass.digit.values; digit++)
    places[digit] = *count_of(&p->pass, share, digit);
  EACH_OF_SHARE (i, share) {
    Entry entry = entries[i];
    ulong place = places[digit_of(p->pass.digit, entry)]++;
    PREFETCH(sorted + place + CACHE_LINE / sizeof(Entry));
    sorted[place] = entry;
  }
}

#endif

#if GPU

// Sorts short lists in one launch: a work-item counts the entries that go before its own.
KERNEL sort_short_lists(const SortShortLists *p, long group) {
  Tile tile = find_tile(&p->grid, work_item(group));
  long count = p->grid.width;
  EACH_ROW (list, tile) {
    global const Entry *all = (global const Entry *)p->entries + list * count;
    EACH_PIECE (i, tile) {
      ulong key = KEY(all[i]) >> p->shift;
      long rank = 0;
      for (long j = 0; j < count; j++) {
        ulong other = KEY(all[j]) >> p->shift;
        rank += (other < key) | ((other == key) & (j < i));
      }
      ((global Entry *)p->sorted)[list * count + rank] = all[i];
    }
  }
}

#else

// Merges from both ends at once, which halves the wait for each comparison. Takes two sorted
// halves, whose lengths differ by one at most.
INLINE void merge_halves(global const Entry *from, long middle, long count, long shift,
                         global Entry *to) {
  long left = 0, right = middle, left_end = middle - 1, right_end = count - 1;
  for (long i = 0; i < count / 2; i++) {
    bool takes_right = KEY(from[right]) >> shift < KEY(from[left]) >> shift;
    to[i] = from[takes_right ? right : left];
    right += takes_right, left += !takes_right;
    bool takes_left = KEY(from[left_end]) >> shift > KEY(from[right_end]) >> shift;
    to[count - 1 - i] = from[takes_left ? left_end : right_end];
    left_end -= takes_left, right_end -= !takes_left;
  }
  if (count % 2) to[count / 2] = from[left <= left_end ? left : right];
}

// Sorts short lists in one launch: a work-item merges whole ones. Each level cuts a list into
// 2^level parts as even as can be.
KERNEL sort_short_lists(const SortShortLists *p, long group) {
  Tile tile = find_tile(&p->grid, work_item(group));
  long count = p->grid.width;
  int levels = highest_bit(count - 1) + 1;
  EACH_ROW (list, tile) {
    global Entry *from = (global Entry *)p->entries + list * count,
                 *to = (global Entry *)p->sorted + list * count;
    for (int level = levels - 1; level >= 0; level--) {
      for (long part = 0, begin = 0; begin < count; part++) {
        long middle = (2 * part + 1) * count >> (level + 1), end = (part + 1) * count >> level;
        merge_halves(from + begin, middle - begin, end - begin, p->shift, to + begin);
        begin = end;
      }
      global Entry *spent = from;
      from = to, to = spent;
    }
    for (long i = 0; levels % 2 == 0 && i < count; i++) to[i] = from[i];
  }
}

#endif
