// Runs a launch: its groups and their warps from last to first, each warp until its next barrier.
// A card does not promise that a warp's lanes keep in step, so they can also run one at a time.

#include "machine.h"

#include <algorithm>

#include "stand_in.h"

void Chain::follow(const Instruction &instruction) {
  int steps =
      std::max(before_block, instruction.guard < 0 ? 0 : before_register[instruction.guard]);
  for (int i = instruction.result_count; i < instruction.operand_count; i++)
    steps = std::max(steps, before_register[instruction.operands[i]]);
  for (int i = 0; i < instruction.result_count; i++)
    before_register[instruction.operands[i]] = steps + instruction.reads_global;
  length = std::max(length, steps);
  if (instruction.flow) before_block = length;
}

namespace {

// Lanes that are at one instruction.
struct Strand {
  int64_t at;
  uint32_t lanes;
};

// The earliest comes last. Running that one brings lanes together again after they have parted.
void add(std::vector<Strand> &strands, Strand strand) {
  if (!strand.lanes) return;
  auto place = strands.end();
  while (place != strands.begin() && place[-1].at < strand.at) place--;
  if (place != strands.begin() && place[-1].at == strand.at)
    place[-1].lanes |= strand.lanes;
  else
    strands.insert(place, strand);
}

// Leaves the lanes that wait at a barrier in `waiting`, and gives the instructions issued.
int64_t advance(const Kernel &kernel, Warp &warp, std::vector<Strand> &waiting) {
  static std::vector<Strand> ready;
  int64_t issued = 0;
  ready.clear(), ready.swap(waiting);
  while (!ready.empty()) {
    auto [at, lanes] = ready.back();
    ready.pop_back();
    if (lanes != warp.active)
      for (int i = 0; i < LANES; i++) warp.mask.lane[i] = -uint64_t(lanes >> i & 1);
    warp.active = lanes;
    const Instruction *next = &kernel.code[at];
    const Instruction *meeting = ready.empty() ? nullptr : &kernel.code[ready.back().at];
    for (; !next->flow && next != meeting; next++, at++) {
      if (stand_in.counts_sectors) warp.chain.follow(*next);
      next->step(warp, *next);
      issued += next->space != PARAMETERS;
    }
    if (next == meeting) {
      ready.back().lanes |= lanes;
      continue;
    }
    issued++;
    if (stand_in.counts_sectors) warp.chain.follow(*next);
    if (next->flow == Instruction::TRAP) throw Fault("it has stopped itself");
    if (next->flow == Instruction::BARRIER) add(waiting, {at + 1, lanes});
    if (next->flow != Instruction::BRANCH) continue;
    uint32_t taken = next->guard < 0 ? lanes : 0;
    for (int i = 0; i < LANES && next->guard >= 0; i++)
      taken |= uint32_t((warp[next->guard][i] & 1) ^ next->is_negated) << i;
    add(ready, {next->offset, lanes & taken}), add(ready, {at + 1, lanes & ~taken});
  }
  return issued;
}

// The same, with each lane going all the way before the next one starts.
int64_t advance_alone(const Kernel &kernel, Warp &warp, std::vector<Strand> &waiting) {
  const int64_t at = waiting[0].at;
  int64_t issued = 0;
  waiting.clear();
  for (int i = 0; i < LANES; i++) {
    std::vector<Strand> alone{{at, 1u << (stand_in.lane_order > 0 ? i : LANES - 1 - i)}};
    issued += advance(kernel, warp, alone);
    for (Strand strand : alone) add(waiting, strand);
  }
  return issued;
}

}  // namespace

void run(const Kernel &kernel, int card, uint32_t groups, uint32_t threads,
         std::vector<uint8_t> &parameters) {
  static std::vector<Register> file;
  file.resize(std::max<size_t>(file.size(), threads / LANES * kernel.registers));
  std::vector<uint8_t> shared(kernel.shared_bytes);
  std::vector<Warp> warps(threads / LANES);
  std::vector<std::vector<Strand>> waiting(warps.size());
  for (size_t w = 0; w < warps.size(); w++) {
    Warp &warp = warps[w];
    warp.registers = &file[w * kernel.registers], warp.card = card;
    warp.windows[SHARED] = {0, shared.size(), shared.data()};
    warp.windows[PARAMETERS] = {0, parameters.size(), parameters.data()};
    for (auto [number, value] : kernel.constants) std::fill_n(warp[number], LANES, value);
    for (int i = 0; i < LANES; i++) warp[THREAD_NUMBER][i] = w * LANES + i;
  }
  int64_t busiest = 0;
  int longest_chain = 0;
  for (uint32_t group = groups; group--;) {
    std::fill(shared.begin(), shared.end(), 0xa5);
    for (Warp &warp : warps) std::fill_n(warp[GROUP_NUMBER], LANES, group);
    for (auto &strands : waiting) strands = {{0, UINT32_MAX}};
    for (Warp &warp : warps)
      if (stand_in.counts_sectors) warp.chain = {std::vector<int>(kernel.registers)};
    int64_t issued = 0;
    while (!waiting[0].empty()) {
      for (size_t i = 0; i < warps.size(); i++) {
        const size_t w = stand_in.lane_order > 0 ? i : warps.size() - 1 - i;
        issued += (stand_in.lane_order ? advance_alone : advance)(kernel, warps[w], waiting[w]);
      }
      int chain = 0;
      for (Warp &warp : warps) chain = std::max(chain, warp.chain.length);
      for (Warp &warp : warps) warp.chain.before_block = warp.chain.length = chain + 1;
      longest_chain = std::max(longest_chain, chain);
      for (auto &strands : waiting) {
        const bool are_together = strands.size() == 1 && strands[0].lanes == UINT32_MAX &&
                                  !waiting[0].empty() && strands[0].at == waiting[0][0].at;
        if (!are_together && !(strands.empty() && waiting[0].empty()))
          throw Fault("the threads of a group do not meet at one barrier");
      }
    }
    stand_in.instructions += issued, busiest = std::max(busiest, issued);
  }
  stand_in.serial_path += busiest;
  if (stand_in.counts_sectors) stand_in.chain += longest_chain;
}
