// One pass of a stable radix sort of equally long lists: count the digits of each share, then move
// its entries. A group takes one share. It adds up the other shares' counts itself, unless there
// are so many that they have been scanned.
//
// -D PAIRS  an entry is a key and a position below 2^32; otherwise it is one word

#include "shared/digits.cl"
#include "shared/grid.cl"
#include "shared/ranks.cl"

#ifdef PAIRS
typedef ulong2 Entry;
#define KEY(entry) ((entry).x)
#define POSITION(entry) ((uint)(entry).y)
#define ENTRY(key, position) ((Entry)(key, (ulong)(position)))
#else
typedef ulong Entry;
#define KEY(entry) (entry)
#define POSITION(entry) 0
#define ENTRY(key, position) (key)
#endif

INLINE int digit_of(Digit digit, Entry entry) { return digit_of_key(digit, KEY(entry)); }

INLINE global const Entry *list_of(const Pass *pass, Share share) {
  return (global const Entry *)pass->entries + share.list * pass->shares.count;
}

KERNEL count_digits(const Pass *p, long group) {
  local uint tally[DIGITS];
  Share share = find_share(p->shares, group);
  global const Entry *entries = list_of(p, share);
  clear_tally(tally, p->digit);
  EACH_OF_SHARE (i, share) COUNT_ONE(&tally[digit_of(p->digit, entries[i])]);
  store_tally(tally, p, share);
}

// Replaces each count by the sum of those of earlier shares. Work-items that share a digit each
// take a stretch of the shares.
KERNEL scan_counts(const ScanCounts *p, long group) {
  local ulong sums[GROUP];
  long list = group, shares = p->pass.shares.per_list.value, step = p->pass.digit.values;
  int across = (int)p->across, own = LOCAL_ID & (across - 1), stretches = GROUP / across;
  int digit = (int)split_off(&list, p->per_list) * across + own;
  long each = (shares + stretches - 1) >> highest_bit(stretches), begin = LOCAL_ID / across * each;
  global ulong *counts = count_of(&p->pass, list, 0, digit);
  ulong sum = 0;
  for (long i = begin; i < LESSER(begin + each, shares); i++) sum += counts[i * step];
  sums[LOCAL_ID] = sum;
  sum = 0;
  BARRIER();
  for (int i = own; i < LOCAL_ID; i += across) sum += sums[i];
  for (long i = begin; i < LESSER(begin + each, shares); i++) {
    ulong count = counts[i * step];
    counts[i * step] = sum;
    sum += count;
  }
  if (LOCAL_ID >= GROUP - across) counts[shares * step] = sum;
}

#if GPU

#define SHARE (GROUP * SORT_PER_ITEM)
// A spare word after every 32 spreads the work-items' tags over the memory banks.
INLINE uint spread(uint place) { return place + place / 32; }

// Sets, for each digit, how far an entry moves from its place in the sorted share to that in the
// sorted list: past the other shares' entries that go before it. `sums` has 2 DIGITS words.
INLINE void find_bases(const Pass *pass, Share share, local uint *sums, local ulong *room,
                       local long *bases) {
  int digits = (int)pass->digit.values, each = (digits + GROUP - 1) / GROUP;
  long shares = pass->shares.per_list.value;
  for (int i = LOCAL_ID; i < 2 * digits; i += GROUP) sums[i] = 0;
  BARRIER();
  // A work-item takes two digits. With few, several share them, and all reads are coalesced.
  int pairs = digits / 2, across = GREATER(GROUP / pairs, 1);
  for (int i = LOCAL_ID; i < pairs * across && !pass->is_scanned; i += GROUP) {
    global const uint4 *counts = (global const uint4 *)count_of(pass, share.list, 0, 0);
    int at = i, step = pairs * across;
    uint2 earlier = (uint2)0;
    _Pragma("unroll 4") for (; at < pairs * (int)share.number; at += step) earlier += counts[at].xz;
    uint2 all = earlier;
    _Pragma("unroll 4") for (; at < pairs * (int)shares; at += step) all += counts[at].xz;
    local uint *four = sums + 4 * (i & (pairs - 1));
    atomic_add(four, all.x);
    atomic_add(four + 1, earlier.x);
    atomic_add(four + 2, all.y);
    atomic_add(four + 3, earlier.y);
  }
  BARRIER();
  global const ulong *own = count_of(pass, share.list, share.number, 0);
  global const ulong *totals = count_of(pass, share.list, shares, 0);
  for (int digit = LOCAL_ID; digit < digits; digit += GROUP)
    bases[digit] = pass->is_scanned ? totals[digit] - own[digits + digit] + own[digit]
                                    : sums[2 * digit] - own[digit];
  BARRIER();
  int begin = LOCAL_ID * each, end = LESSER(begin + each, digits);
  ulong sum = 0, total;
  for (int digit = begin; digit < end; digit++) sum += bases[digit];
  sum = group_scan(room, sum, &total);
  for (int digit = begin; digit < end; digit++) {
    long count = bases[digit];
    bases[digit] = sum;
    sum += count;
  }
  BARRIER();
  for (int digit = LOCAL_ID; digit < digits; digit += GROUP)
    bases[digit] += pass->is_scanned ? own[digit] : sums[2 * digit + 1];
  BARRIER();
}

#define EACH_HELD(j) UNROLLED for (int j = 0; j < SORT_PER_ITEM; j++)
// Where a work-item's entry j lies in the share. PoCL 7 miscompiles a running sum in its place.
INLINE int held_at(int j) { return j * GROUP + LOCAL_ID; }

// Replaces each word that a work-item holds by the one from the position in its tag.
INLINE void exchange(uint *words, const uint *own_tags, local uint *table) {
  BARRIER();
  EACH_HELD (j) table[spread(held_at(j))] = words[j];
  BARRIER();
  EACH_HELD (j) words[j] = table[spread(own_tags[j] & 0xffff)];
}

// Sorts the share's (digit, position) tags in local memory, two bits at a time, so that entries
// with one digit are then written side by side. Meanwhile the entries wait in registers.
KERNEL move_entries(const MoveEntries *p, long group) {
  local uint tags[GREATER(SHARE + SHARE / 32, 2 * DIGITS)];
  local ulong room[SCAN_ROOM];
  local long bases[DIGITS];
  Share share = find_share(p->pass.shares, group);
  int count = (int)(share.end - share.begin);
  global const Entry *entries = list_of(&p->pass, share) + share.begin;
  global Entry *sorted = (global Entry *)p->sorted + share.list * p->pass.shares.count;
  find_bases(&p->pass, share, tags, room, bases);

  uint lows[SORT_PER_ITEM], highs[SORT_PER_ITEM], positions[SORT_PER_ITEM];
  EACH_HELD (j) {
    int i = held_at(j);
    Entry entry = entries[LESSER(i, count - 1)];
    lows[j] = (uint)KEY(entry);
    highs[j] = (uint)(KEY(entry) >> 32);
    positions[j] = POSITION(entry);
    tags[spread(i)] = (uint)(i < count ? digit_of(p->pass.digit, entry) : DIGITS - 1) << 16 | i;
  }
  BARRIER();

  for (int bit = 0; (1 << bit) < p->pass.digit.values; bit += 2) {
    // Four 16-bit counters ride in one word.
    uint mine[SORT_PER_ITEM];
    ulong tally = 0, total;
    UNROLLED for (int i = 0; i < SORT_PER_ITEM; i++) {
      mine[i] = tags[spread(LOCAL_ID * SORT_PER_ITEM + i)];
      tally += 1ul << (mine[i] >> (12 + bit) & 48);
    }
    ulong places = group_scan(room, tally, &total);
    places += (total << 16) + (total << 32) + (total << 48);
    UNROLLED for (int i = 0; i < SORT_PER_ITEM; i++) {
      int counter = mine[i] >> (12 + bit) & 48;
      tags[spread((int)(places >> counter & 0xffff))] = mine[i];
      places += 1ul << counter;
    }
    BARRIER();
  }

  uint own_tags[SORT_PER_ITEM];
  EACH_HELD (j) own_tags[j] = tags[spread(held_at(j))];
  exchange(lows, own_tags, tags);
  exchange(highs, own_tags, tags);
#ifdef PAIRS
  exchange(positions, own_tags, tags);
#endif
  EACH_HELD (j) {
    if (held_at(j) >= count) continue;
    ulong place = bases[own_tags[j] >> 16] + held_at(j);
    Entry entry = ENTRY(upsample(highs[j], lows[j]), positions[j]);
    sorted[place] = entry;
    if (p->counts_next) {
      global ulong *next =
          count_of(&p->next, share.list, place / SHARE, digit_of(p->next.digit, entry));
      atomic_inc((global uint *)next);
    }
  }
}

#else

// Of the shares before `end`.
INLINE void add_counts(const Pass *pass, long list, long end, local ulong *sums) {
  for (long share = pass->is_scanned ? end : 0; share < end + pass->is_scanned; share++) {
    global const ulong *counts = count_of(pass, list, share, 0);
    for (int digit = 0; digit < pass->digit.values; digit++) sums[digit] += counts[digit];
  }
}

KERNEL move_entries(const MoveEntries *p, long group) {
  local ulong places[DIGITS];
  Share share = find_share(p->pass.shares, group);
  global const Entry *entries = list_of(&p->pass, share);
  global Entry *sorted = (global Entry *)p->sorted + share.list * p->pass.shares.count;
  long shares = p->pass.shares.per_list.value, digits = p->pass.digit.values;
  for (int digit = 0; digit < digits; digit++) places[digit] = 0;
  add_counts(&p->pass, share.list, shares, places);
  for (ulong digit = 0, lower = 0; digit < digits; digit++) {
    ulong count = places[digit];
    places[digit] = lower;
    lower += count;
  }
  add_counts(&p->pass, share.list, share.number, places);
  EACH_OF_SHARE (i, share) {
    Entry entry = entries[i];
    ulong place = places[digit_of(p->pass.digit, entry)]++;
    PREFETCH(sorted + place + CACHE_LINE / sizeof(Entry));
    sorted[place] = entry;
  }
}

#endif

#if GPU

// Sorts short lists in one launch. A group takes as many as fit its local memory, each padded to a
// power of two. Whole entries are compared, which keeps equal keys in order of position.
KERNEL sort_short_lists(const SortShortLists *p, long group) {
  local Ranks ranks;
  int count = (int)p->grid.width, bits = highest_bit(count - 1) + 1;
  long first = group * (RANKS >> bits);
  int places = (int)LESSER(RANKS, (p->grid.rows - first) << bits);
  for (int at = LOCAL_ID; at < places; at += GROUP) {
    int i = at & ((1 << bits) - 1);
    Entry entry = (Entry)ULONG_MAX;
    if (i < count) entry = ((global Entry *)p->entries)[(first + (at >> bits)) * count + i];
    set_rank(&ranks, at, KEY(entry), POSITION(entry));
  }
  BARRIER();
  sort_ranks(&ranks, places, 1 << bits);
  for (int at = LOCAL_ID; at < places; at += GROUP) {
    int i = at & ((1 << bits) - 1);
    if (i < count)
      ((global Entry *)p->sorted)[(first + (at >> bits)) * count + i] =
          ENTRY(ranks.keys[at], ranks.positions[at]);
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
    right += takes_right;
    left += !takes_right;
    bool takes_left = KEY(from[left_end]) >> shift > KEY(from[right_end]) >> shift;
    to[count - 1 - i] = from[takes_left ? left_end : right_end];
    left_end -= takes_left;
    right_end -= !takes_left;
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
      from = to;
      to = spent;
    }
    for (long i = 0; levels % 2 == 0 && i < count; i++) to[i] = from[i];
  }
}

#endif
