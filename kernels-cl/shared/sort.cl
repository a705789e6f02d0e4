// One pass of a stable radix sort of equally long lists: count the digits of each share, scan the
// counts (scan.cl), move the entries. A group takes one share.
//
// -D PAIRS  an entry is a key and a payload; otherwise it is one word

#ifdef PAIRS
typedef ulong2 Entry;
#define KEY(entry) ((entry).x)
#else
typedef ulong Entry;
#define KEY(entry) (entry)
#endif

// The most that sort.rs asks for.
#define DIGITS (GPU ? 256 : 2048)
#define DIGIT(entry) ((int)(KEY(entry) >> shift) & ((int)digits - 1))
#define COUNT_OF(digit) \
  counts[(share.list * digits + (digit)) * shares.per_list.value + share.number]

KERNEL count_digits(Shares shares, long shift, long digits, global const Entry *entries,
                    global ulong *counts) {
  local uint tally[DIGITS];
  Share share = group_share(shares);
  entries += share.list * shares.count;
  for (int digit = SEAT; digit < digits; digit += GROUP) tally[digit] = 0;
  BARRIER();
  EACH_OF_SHARE (i, share) COUNT_ONE(&tally[DIGIT(entries[i])]);
  BARRIER();
  for (int digit = SEAT; digit < digits; digit += GROUP) COUNT_OF(digit) = tally[digit];
}

#if GPU

#define PER_ITEM 8
#define SHARE (GROUP * PER_ITEM)
// A spare word after every 32 spreads the work-items' runs over the memory banks.
#define TAG(place) tags[(place) + (place) / 32]

// Sorts the share's (digit, position) tags in local memory, two bits at a time, so that entries
// with one digit are then written side by side.
KERNEL move_entries(Shares shares, long shift, long digits, global const Entry *entries,
                    global const ulong *counts, global Entry *sorted) {
  local uint tags[SHARE + SHARE / 32];
  local ulong room[SCAN_ROOM];
  local long bases[DIGITS];
  Share share = group_share(shares);
  int count = (int)(share.end - share.begin);
  entries += share.list * shares.count + share.begin;
  for (int i = SEAT; i < SHARE; i += GROUP)
    TAG(i) = (uint)(i < count ? DIGIT(entries[i]) : DIGITS - 1) << 16 | i;
  BARRIER();

  for (int bit = 0; (1 << bit) < digits; bit += 2) {
    // Four 16-bit counters ride in one word.
    uint mine[PER_ITEM];
    ulong tally = 0, total;
    UNROLLED for (int i = 0; i < PER_ITEM; i++) {
      mine[i] = TAG(SEAT * PER_ITEM + i);
      tally += 1ul << 16 * (mine[i] >> (16 + bit) & 3);
    }
    ulong places = group_scan(room, tally, &total);
    places += (total << 16) + (total << 32) + (total << 48);
    UNROLLED for (int i = 0; i < PER_ITEM; i++) {
      int counter = 16 * (mine[i] >> (16 + bit) & 3);
      TAG((int)(places >> counter & 0xffff)) = mine[i];
      places += 1ul << counter;
    }
    BARRIER();
  }

  for (int i = SEAT; i < count; i += GROUP) {
    uint digit = TAG(i) >> 16;
    if (i == 0 || TAG(i - 1) >> 16 != digit) bases[digit] = (long)COUNT_OF(digit) - i;
  }
  BARRIER();
  for (int i = SEAT; i < count; i += GROUP)
    sorted[bases[TAG(i) >> 16] + i] = entries[TAG(i) & 0xffff];
}

#else

KERNEL move_entries(Shares shares, long shift, long digits, global const Entry *entries,
                    global const ulong *counts, global Entry *sorted) {
  local ulong places[DIGITS];
  Share share = group_share(shares);
  entries += share.list * shares.count;
  for (int digit = 0; digit < digits; digit++) places[digit] = COUNT_OF(digit);
  EACH_OF_SHARE (i, share) {
    Entry entry = entries[i];
    ulong place = places[DIGIT(entry)]++;
    PREFETCH(sorted + place + CACHE_LINE / sizeof(Entry));
    sorted[place] = entry;
  }
}

#endif

// Sorts short lists in one launch: a work-item counts the entries that go before its own.
KERNEL rank_entries(Grid grid, long shift, global const Entry *entries, global Entry *sorted) {
  Tile tile = find_tile(&grid, get_global_id(0));
  EACH_ROW (list, tile) {
    global const Entry *all = entries + list * grid.width;
    EACH_PIECE (i, tile) {
      ulong key = KEY(all[i]) >> shift;
      long rank = 0;
      for (long j = 0; j < grid.width; j++) {
        ulong other = KEY(all[j]) >> shift;
        rank += (other < key) | ((other == key) & (j < i));
      }
      sorted[list * grid.width + rank] = all[i];
    }
  }
}
