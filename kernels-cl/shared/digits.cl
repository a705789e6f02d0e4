// The counts of a pass of the radix sort: how often each digit is found in each share.

#include "shared/group.cl"

#define DIGITS (1 << (GPU ? GPU_DIGIT_BITS : DIGIT_BITS))

INLINE int digit_of_key(Digit digit, ulong key) {
  return (int)(key >> digit.shift) & ((int)digit.values - 1);
}

// Scanned counts lie digit by digit, each with its total last. The others lie share by share.
INLINE global ulong *count_of(const Pass *pass, long list, long share, int digit) {
  long shares = pass->shares.per_list.value, digits = pass->digit.values;
  return REGION(ulong, pass->counts) + (pass->is_scanned
                                            ? (list * digits + digit) * (shares + 1) + share
                                            : (list * shares + share) * digits + digit);
}

INLINE void clear_tally(local uint *tally, Digit digit) {
  for (int value = SEAT; value < digit.values; value += GROUP) tally[value] = 0;
  BARRIER();
}

INLINE void store_tally(local uint *tally, const Pass *pass, Share share) {
  BARRIER();
  for (int digit = SEAT; digit < pass->digit.values; digit += GROUP)
    *count_of(pass, share.list, share.number, digit) = tally[digit];
}
