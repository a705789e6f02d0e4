// One work-item stores a 16-byte scalar. Unlike a buffer write, it holds on to no host memory.

KERNEL put(global ulong *scalars, long slot, ulong low, ulong high) {
  if (get_global_id(0) != 0) return;
  scalars[2 * slot] = low;
  scalars[2 * slot + 1] = high;
}
