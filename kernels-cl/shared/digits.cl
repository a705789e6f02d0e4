// The counts of a pass of the radix sort: how often each digit is found in each share.

#include "shared/group.cl"

#define DIGITS (1 << (GPU ? GPU_DIGIT_BITS : DIGIT_BITS))

INLINE int digit_of_key(Digit digit, ulong key) {
  return (int)(key >> digit.shift) & ((int)digit.values - 1);
}

// They lie share by share, and are followed by their totals if they are scanned.
INLINE global ulong *count_of(const Pass *pass, long list, long share, int digit) {
  long shares = pass->shares.per_list.value + pass->is_scanned;
  return REGION(ulong, pass->counts) + (list * shares + share) * pass->digit.values + digit;
}

INLINE void clear_tally(local uint *tally, Digit digit) {
  for (int value = LOCAL_ID; value < digit.values; value += GROUP) tally[value] = 0;
  BARRIER();
}

INLINE void store_tally(local uint *tally, const Pass *pass, Share share) {
  BARRIER();
  for (int digit = LOCAL_ID; digit < pass->digit.values; digit += GROUP)
    *count_of(pass, share.list, share.number, digit) = tally[digit];
}
