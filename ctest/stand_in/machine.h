// An interpreter of the PTX that Clang makes of rowcl's kernels. It steps 32 lanes together.
#ifndef MACHINE_H
#define MACHINE_H

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

struct Fault : std::runtime_error {
  using runtime_error::runtime_error;
};

constexpr int LANES = 32;

struct alignas(64) Register {
  uint64_t lane[LANES];
};

// Some memory, by the addresses that kernels know it by.
struct Window {
  uint64_t first = 0, size = 0;
  uint8_t *bytes = nullptr;
};

enum Space { GLOBAL, SHARED, PARAMETERS };

struct Warp;
struct Instruction;
using Step = void (*)(Warp &, const Instruction &);

struct Instruction {
  enum { PLAIN, BRANCH, BARRIER, RETURN, TRAP } flow = PLAIN;
  Step step = nullptr;
  // Numbers of registers, in the order written, with the results first.
  int operands[6] = {};
  // How many there are, and how many of them are results.
  int operand_count = 0, result_count = 0;
  // Of an address, or where a branch goes.
  int64_t offset = 0;
  int guard = -1;
  bool is_negated = false, reads_global = false;
  Space space = GLOBAL;
};

// The first registers. Constants are registers too.
enum { THREAD_NUMBER, GROUP_NUMBER };

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  std::map<int, uint64_t> constants;
  int registers = 0;
  uint64_t parameter_bytes = 0, shared_bytes = 0;
};

// Counts the steps that a warp must take one after another: loads from global memory that need an
// earlier one's value, and barriers. Each costs a card hundreds of cycles, or the wait for a slower
// warp. A compiler may move a load up as far as the last branch, but no further.
struct Chain {
  // The steps that lead to each register's value.
  std::vector<int> before_register;
  // Those that lead to the last branch or barrier, and to all that the warp has used since.
  int before_block = 0, length = 0;

  void follow(const Instruction &instruction);
};

struct Warp {
  Chain chain;
  Register *registers;
  uint32_t active;
  // All ones in each active lane.
  Register mask;
  // The global one is the latest that was used.
  Window windows[3];
  int card;

  uint64_t *operator[](int number) { return registers[number].lane; }
};

// `opcode` is split at its dots. Gives null for one that it does not know.
Step step_for(const std::vector<std::string> &opcode, size_t results, size_t operands);
std::map<std::string, Kernel> parse(const std::string &ptx);
void run(const Kernel &kernel, int card, uint32_t groups, uint32_t threads,
         std::vector<uint8_t> &parameters);

// From the driver: the allocation of that card which holds these bytes.
Window find_allocation(int card, uint64_t address, uint64_t size);

#endif
