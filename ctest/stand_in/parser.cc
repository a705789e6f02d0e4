// Turns PTX into kernels whose operands are all registers.

#include <cstring>
#include <string_view>

#include "machine.h"

namespace {

using Words = std::vector<std::string>;

Words split(std::string_view text, const char *separators) {
  Words words;
  for (size_t at = 0; (at = text.find_first_not_of(separators, at)) != text.npos;) {
    words.emplace_back(text.substr(at, text.find_first_of(separators, at) - at));
    at += words.back().size();
  }
  return words;
}

class Reader {
 public:
  Kernel kernel;

  // Such as `.shared .align 8 .b8 name[16]`, at the end of `used` bytes.
  void declare(const Words &words, uint64_t &used) {
    const bool is_aligned = words[1] == ".align";
    const uint64_t element = std::stoi(words[is_aligned ? 3 : 1].substr(2)) / 8;
    const uint64_t alignment = is_aligned ? std::stoi(words[2]) : element;
    const Words name = split(words.back(), "[]");
    used = (used + alignment - 1) / alignment * alignment;
    symbols_[name[0]] = used;
    used += element * (name.size() > 1 ? std::stoi(name[1]) : 1);
  }

  void read(std::string_view statement) {
    for (size_t colon; (colon = statement.find(':')) != statement.npos;) {
      labels_[split(statement.substr(0, colon), " \t\n{}").back()] = kernel.code.size();
      statement.remove_prefix(colon + 1);
    }
    Words words = split(statement, " \t\n,{}");
    if (words.empty() || words[0] == ".reg" || words[0] == ".pragma") return;
    if (words[0] == ".shared") return declare(words, kernel.shared_bytes);
    Instruction &instruction = kernel.code.emplace_back();
    if (words[0][0] == '@') {
      instruction.is_negated = words[0][1] == '!';
      instruction.guard = operand(words[0].substr(1 + instruction.is_negated));
      words.erase(words.begin());
    }
    const Words opcode = split(words[0], ".");
    if (opcode.at(0) == "bra") {
      instruction.flow = Instruction::BRANCH, branches_[kernel.code.size() - 1] = words[1];
      return;
    }
    if (opcode[0] == "bar") instruction.flow = Instruction::BARRIER;
    if (opcode[0] == "ret") instruction.flow = Instruction::RETURN;
    if (opcode[0] == "trap") instruction.flow = Instruction::TRAP;
    if (instruction.flow && instruction.guard < 0) return;
    // Only a move that unpacks has its braces before the first comma.
    const bool unpacks = statement.find('{', statement.find(words[0])) < statement.find(',');
    instruction.step = step_for(opcode, 1 + unpacks, words.size() - 1);
    if (!instruction.step || instruction.guard >= 0) throw Fault("no instruction " + words[0]);
    instruction.operand_count = words.size() - 1;
    instruction.result_count = opcode[0] == "st"   ? 0
                               : opcode[0] == "ld" ? words.size() - 2
                                                   : 1 + unpacks;
    instruction.reads_global = opcode[1] == "global" && opcode[0] != "st";
    instruction.space = opcode[1] == "shared" ? SHARED : opcode[1] == "param" ? PARAMETERS : GLOBAL;
    for (size_t i = 1; i < words.size(); i++) {
      const Words parts = split(words[i], "[]+");
      instruction.operands[i - 1] = operand(parts[0]);
      if (parts.size() > 1) instruction.offset = std::stoll(parts[1]);
    }
  }

  void finish() {
    for (auto &[at, label] : branches_) kernel.code[at].offset = labels_.at(label);
    kernel.registers = registers_.size();
  }

 private:
  int operand(const std::string &name) {
    auto [place, is_new] = registers_.emplace(name, registers_.size());
    const bool is_float = name[0] == '0' && name.size() > 1 && strchr("fd", name[1]);
    if (!is_new) return place->second;
    if (symbols_.count(name))
      kernel.constants[place->second] = symbols_[name];
    else if (isdigit(name[0]) || name[0] == '-')
      kernel.constants[place->second] = strtoull(&name[2 * is_float], nullptr, is_float ? 16 : 0);
    return place->second;
  }

  std::map<std::string, int> registers_{{"%tid.x", THREAD_NUMBER}, {"%ctaid.x", GROUP_NUMBER}};
  std::map<std::string, uint64_t> symbols_, labels_;
  std::map<size_t, std::string> branches_;
};

}  // namespace

std::map<std::string, Kernel> parse(const std::string &ptx) {
  std::string text;
  // Those that the module declares, outside its kernels.
  std::vector<Words> shared;
  for (const std::string &line : split(ptx, "\n")) {
    if (line.rfind(".shared", 0) == 0) shared.push_back(split(line, " ;"));
    text += line.substr(0, line.find("//")) + "\n";
  }
  std::map<std::string, Kernel> kernels;
  const std::string entry = ".visible .entry ";
  for (size_t at = text.find(entry), next; at != text.npos; at = next) {
    next = text.find(entry, at += entry.size());
    const size_t open = text.find('(', at), close = text.find(')', open);
    const size_t body = text.find('{', close);
    Reader reader;
    reader.kernel.name = text.substr(at, open - at);
    for (const std::string &parameter : split(text.substr(open + 1, close - open - 1), ","))
      reader.declare(split(parameter, " \t\n"), reader.kernel.parameter_bytes);
    const std::string code = text.substr(body, next - body);
    for (const Words &words : shared)
      if (code.find(split(words.back(), "[")[0]) != code.npos)
        reader.declare(words, reader.kernel.shared_bytes);
    for (const std::string &statement : split(code, ";")) reader.read(statement);
    reader.finish();
    kernels[reader.kernel.name] = reader.kernel;
  }
  return kernels;
}
