// Stores values that come as parameters. Unlike a buffer write, this holds on to no host memory.

#include "shared/group.cl"

// One work-item stores a 16-byte scalar.
KERNEL put(const Put *p, long group) {
  if (work_item(group) != 0) return;
  p->scalars[2 * p->slot] = p->low;
  p->scalars[2 * p->slot + 1] = p->high;
}

// A group fills one share.
KERNEL fill(const Fill *p, long group) {
  Share share = find_share(p->shares, group);
  EACH_OF_SHARE (i, share) p->words[i] = p->word;
}
