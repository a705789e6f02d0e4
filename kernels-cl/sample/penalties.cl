// Penalises the tokens of each row's history. They are counted in a hash table for each row, whose
// slots hold a token's number plus one, and its count. So the vocabulary costs nothing.
//
// -D F32 or F64

#include "sample/settings.cl"
#include "shared/data.cl"
#include "shared/fault.cl"

INLINE NUMBER penalty_at(const Setting *setting, long row) {
  return from_bits(setting_at(setting, row));
}

// Gives the bits of the setting that is bad, as well.
INLINE long find_flaw(const Penalties *all, long row, long *bits) {
  NUMBER repetition = penalty_at(&all->repetition, row), presence = penalty_at(&all->presence, row),
         frequency = penalty_at(&all->frequency, row);
  long flaw = !(repetition > 0 && repetition - repetition == 0) ? BAD_REPETITION
              : presence - presence != 0                        ? BAD_PRESENCE
              : frequency - frequency != 0                      ? BAD_FREQUENCY
                                                                : 0;
  *bits = AS(UNSIGNED, flaw == BAD_REPETITION ? repetition
                       : flaw == BAD_PRESENCE ? presence
                                              : frequency);
  return flaw;
}

// A group takes one share of a flat list, which has for each row its settings and then its history.
KERNEL count_tokens(const CountTokens *p, long group) {
  local uint lowest[2];
  Share share = find_share(p->shares, group);
  long found = NONE_FOUND, flaw = 0, value = 0;
  EACH_OF_SHARE (i, share) {
    long row = i, place = split_off(&row, p->each) - 1, token, own_flaw = 0;
    if (place < 0) {
      own_flaw = find_flaw(&p->penalties, row, &token);
    } else {
      token =
          load_index(cell(find_matrix(&p->grid, &p->history.at, row), 0, place), p->history.size);
      own_flaw = token >= p->grid.width ? BAD_TOKEN : 0;
    }
    if (own_flaw && found == NONE_FOUND) {
      found = i;
      flaw = own_flaw;
      value = token;
    }
    if (own_flaw || place < 0 || token < 0) continue;
    global uint *table = REGION(uint, p->penalties.tables) + (row << (p->penalties.slot_bits + 1));
    ulong mask = (1ul << p->penalties.slot_bits) - 1;
    ulong slot = (ulong)token * 0x9e3779b97f4a7c15ul >> (64 - p->penalties.slot_bits);
    for (uint name = (uint)token + 1, held;
         (held = atomic_cmpxchg(table + 2 * slot, 0u, name)) && held != name;)
      slot = (slot + 1) & mask;
    atomic_add(table + 2 * slot + 1, 1u);
  }
  if (found_first(lowest, found))
    report(p->check, group, found, flaw, value, flaw == BAD_TOKEN ? p->grid.width : SIZE);
}

// The grid has a piece for each slot.
KERNEL apply_penalties(const ApplyPenalties *p, long group) {
  if (is_stopped(p->gate)) return;
  const Penalties *all = &p->penalties;
  Tile tile = find_tile(&p->grid, work_item(group));
  Matrix logits = find_data(&p->grid, &p->logits, tile.outer);
  global const uint2 *table = REGION(uint2, all->tables) + (tile.outer << all->slot_bits);
  NUMBER repetition = penalty_at(&all->repetition, tile.outer),
         presence = penalty_at(&all->presence, tile.outer),
         frequency = penalty_at(&all->frequency, tile.outer);
  EACH_PIECE (piece, tile) {
    uint2 slot = table[piece];
    if (!slot.x) continue;
    NUMBER logit = load_data(logits, 0, slot.x - 1, 0, 1);
    logit = logit > 0 ? logit / repetition : logit * repetition;
    store_data(logits, 0, slot.x - 1, 0, 1, logit - (presence + (NUMBER)slot.y * frequency));
  }
}
