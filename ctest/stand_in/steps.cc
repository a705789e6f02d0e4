// What each instruction does to a warp's registers and to memory.

#include <immintrin.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "machine.h"
#include "stand_in.h"

namespace {

using Words = std::vector<std::string>;

struct Half {
  uint16_t bits;
  Half() = default;
  Half(float x) : bits(_cvtss_sh(x, 0)) {}
  operator float() const { return _cvtsh_ss(bits); }
};

template <class T>
using Unsigned = std::conditional_t<sizeof(T) == 8, uint64_t,
                                    std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>>;

template <class T>
T as(uint64_t bits) {
  if constexpr (std::is_integral_v<T>)
    return T(bits);
  else
    return __builtin_bit_cast(T, Unsigned<T>(bits));
}

template <class T>
uint64_t bits_of(T value) {
  if constexpr (std::is_integral_v<T>)
    return value;
  else
    return __builtin_bit_cast(Unsigned<T>, value);
}

// Idle lanes compute too, so `Function` must take any bits. The last two come as they are.
template <class T, class Function>
void lanewise(Warp &warp, const Instruction &instruction) {
  const int *number = instruction.operands;
  const uint64_t *a = warp[number[1]], *b = warp[number[2]], *c = warp[number[3]];
  uint64_t *result = warp[number[0]];
#pragma GCC ivdep
  for (int i = 0; i < LANES; i++) {
    uint64_t value = bits_of(Function()(as<T>(a[i]), as<T>(b[i]), uint32_t(b[i]), c[i]));
    result[i] ^= (result[i] ^ value) & warp.mask.lane[i];
  }
}

#define STEP(expression)                                                                       \
  [] {                                                                                         \
    struct Function {                                                                          \
      auto operator()([[maybe_unused]] T a, [[maybe_unused]] T b, [[maybe_unused]] uint32_t n, \
                      [[maybe_unused]] uint64_t c) {                                           \
        return expression;                                                                     \
      }                                                                                        \
    };                                                                                         \
    return &lanewise<T, Function>;                                                             \
  }()
#define OPCODE(text, expression) \
  if (name == text) return STEP(expression)

#define EACH_ACTIVE(i, warp) \
  for (uint32_t left = warp.active, i; left && (i = __builtin_ctz(left), true); left &= left - 1)

uint8_t *locate(Warp &warp, Space space, uint64_t address, uint64_t size) {
  Window &window = warp.windows[space];
  if (address % size) throw Fault("an access is off its alignment");
  if (address - window.first >= window.size || address - window.first + size > window.size) {
    if (space != GLOBAL) throw Fault("an access is outside shared memory or the parameters");
    window = find_allocation(warp.card, address, size);
  }
  return window.bytes + (address - window.first);
}

// Calls `touch` with each active lane and its bytes.
template <class Touch>
void access(Warp &warp, const Instruction &instruction, int base, uint64_t size, Touch touch) {
  const uint64_t *addresses = warp[instruction.operands[base]];
  if (instruction.space == GLOBAL && stand_in.counts_sectors) {
    uint64_t sectors[LANES], *end = sectors;
    EACH_ACTIVE (i, warp) *end++ = (addresses[i] + instruction.offset) / 32;
    std::sort(sectors, end);
    stand_in.sectors += std::unique(sectors, end) - sectors;
  }
  EACH_ACTIVE (i, warp)
    touch(i, locate(warp, instruction.space, addresses[i] + instruction.offset, size));
}

template <class T, int COUNT>
void load(Warp &warp, const Instruction &instruction) {
  access(warp, instruction, COUNT, COUNT * sizeof(T), [&](int lane, uint8_t *bytes) {
    for (int i = 0; i < COUNT; i++) warp[instruction.operands[i]][lane] = bits_of(((T *)bytes)[i]);
  });
}

// It is the same in all lanes, and kernels load many.
template <class T>
void load_parameter(Warp &warp, const Instruction &instruction) {
  const uint64_t address = warp[instruction.operands[1]][__builtin_ctz(warp.active)];
  const uint64_t *addresses = warp[instruction.operands[1]];
  uint64_t differences = 0, *result = warp[instruction.operands[0]];
  for (int i = 0; i < LANES; i++) differences |= (addresses[i] ^ address) & warp.mask.lane[i];
  if (differences) return load<T, 1>(warp, instruction);
  const uint64_t value =
      bits_of(*(T *)locate(warp, PARAMETERS, address + instruction.offset, sizeof(T)));
  for (int i = 0; i < LANES; i++) result[i] ^= (result[i] ^ value) & warp.mask.lane[i];
}

template <class T, int COUNT>
void store(Warp &warp, const Instruction &instruction) {
  access(warp, instruction, 0, COUNT * sizeof(T), [&](int lane, uint8_t *bytes) {
    for (int i = 0; i < COUNT; i++)
      ((T *)bytes)[i] = as<T>(warp[instruction.operands[1 + i]][lane]);
  });
}

Step atomic_for(const std::string &name) {
#define ATOMIC(text, expression)                                                  \
  if (name == text)                                                               \
  return [](Warp &warp, const Instruction &instruction) {                         \
    access(warp, instruction, 1, 4, [&](int lane, uint8_t *bytes) {               \
      uint32_t old = *(uint32_t *)bytes, x = warp[instruction.operands[2]][lane]; \
      *(uint32_t *)bytes = expression;                                            \
      warp[instruction.operands[0]][lane] = old;                                  \
    });                                                                           \
  }
  ATOMIC("add", old + x);
  ATOMIC("or", old | x);
  ATOMIC("min", std::min(old, x));
  ATOMIC("max", std::max(old, x));
  ATOMIC("exch", x);
  ATOMIC("cas", old == x ? warp[instruction.operands[3]][lane] : old);
  return nullptr;
}

template <class T>
void unpack(Warp &warp, const Instruction &instruction) {
  EACH_ACTIVE (i, warp) {
    const T whole = as<T>(warp[instruction.operands[2]][i]);
    warp[instruction.operands[0]][i] = whole;
    warp[instruction.operands[1]][i] = whole >> 4 * sizeof(T);
  }
}

template <class T>
T bit_field(T x, uint32_t first, uint32_t count) {
  constexpr uint32_t BITS = 8 * sizeof(T);
  first = std::min(first, BITS - 1), count = std::clamp(count, 1u, BITS - first);
  return T(uint64_t(x) << (BITS - first - count)) >> (BITS - count);
}

// Each digit of `picks` names one of the eight bytes, and its top bit asks for that byte's sign.
uint32_t permuted(uint64_t bytes, uint32_t picks) {
  uint32_t result = 0;
  for (int i = 0; i < 4; i++, picks >>= 4) {
    const int8_t byte = bytes >> 8 * (picks & 7);
    result |= uint32_t(uint8_t(picks & 8 ? byte >> 7 : byte)) << 8 * i;
  }
  return result;
}

void insert_bits(Warp &warp, const Instruction &instruction) {
  EACH_ACTIVE (i, warp) {
    const auto input = [&](int number) { return uint32_t(warp[instruction.operands[number]][i]); };
    const uint32_t first = std::min(input(3), 32u), count = std::min(input(4), 32u);
    const uint32_t mask = ((1ull << count) - 1) << first;
    warp[instruction.operands[0]][i] = (input(2) & ~mask) | (uint64_t(input(1)) << first & mask);
  }
}

template <class T>
Step comparison_for(const std::string &name) {
  OPCODE("eq", a == b);
  OPCODE("ne", a < b || a > b);
  OPCODE("lt", a < b);
  OPCODE("le", a <= b);
  OPCODE("gt", a > b);
  OPCODE("ge", a >= b);
  if constexpr (!std::is_integral_v<T>) {
    OPCODE("equ", !(a < b || a > b));
    OPCODE("neu", a != b);
    OPCODE("ltu", !(a >= b));
    OPCODE("leu", !(a > b));
    OPCODE("gtu", !(a <= b));
    OPCODE("geu", !(a < b));
    OPCODE("num", a == a && b == b);
    OPCODE("nan", a != a || b != b);
  }
  return nullptr;
}

template <class T>
Step of_integers(const std::string &name) {
  using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
  using Widest = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
  constexpr uint32_t BITS = 8 * sizeof(T);
  OPCODE("add", T(uint64_t(a) + b));
  OPCODE("sub", T(uint64_t(a) - b));
  OPCODE("mul.lo", T(uint64_t(a) * b));
  OPCODE("mul.hi", T(Widest(a) * b >> BITS));
  OPCODE("mul.wide", uint64_t(Wide(a)) * Wide(b));
  OPCODE("mad.lo", T(uint64_t(a) * b + c));
  OPCODE("div", T(b ? Widest(a) / b : -1));
  OPCODE("rem", T(b ? Widest(a) % b : -1));
  OPCODE("neg", T(-uint64_t(a)));
  OPCODE("abs", T(a > 0 ? a : -uint64_t(a)));
  OPCODE("min", std::min(a, b));
  OPCODE("max", std::max(a, b));
  OPCODE("and", T(a & b));
  OPCODE("or", T(a | b));
  OPCODE("xor", T(a ^ b));
  OPCODE("not", T(~uint64_t(a)));
  OPCODE("shl", T(n < BITS ? uint64_t(a) << n : 0));
  OPCODE("shr", T(n < BITS ? a >> n : a >> (BITS - 1) >> 1));
  OPCODE("shf.l.wrap", T((uint64_t(b) << 32 | uint32_t(a)) << c % 32 >> 32));
  OPCODE("shf.r.wrap", T((uint64_t(b) << 32 | uint32_t(a)) >> c % 32));
  OPCODE("bfe", bit_field(a, n, uint32_t(c)));
  OPCODE("prmt", permuted(uint64_t(b) << 32 | uint32_t(a), uint32_t(c)));
  if (name == "bfi" && BITS == 32) return insert_bits;
  OPCODE("clz", a ? __builtin_clzll(a) - (64 - BITS) : BITS);
  OPCODE("popc", __builtin_popcountll(a));
  return nullptr;
}

// Only with a rounding mode is an instruction safe from being fused or approximated.
template <class T>
Step of_floats(const std::string &name) {
  OPCODE("add.rn", a + b);
  OPCODE("sub.rn", a - b);
  OPCODE("mul.rn", a * b);
  OPCODE("div.rn", a / b);
  OPCODE("rcp.rn", 1 / a);
  OPCODE("sqrt.rn", std::sqrt(a));
  OPCODE("fma.rn", std::fma(a, b, as<T>(c)));
  OPCODE("neg", -a);
  OPCODE("abs", std::fabs(a));
  OPCODE("min", std::fmin(a, b));
  OPCODE("max", std::fmax(a, b));
  return nullptr;
}

// Calls `then` with a value of the type of that name.
template <class Then>
Step by_type(const std::string &name, Then then) {
  const std::string bits = name.substr(1);
  if (name[0] == 'f') return bits == "16" ? then(Half()) : bits == "32" ? then(0.f) : then(0.0);
  if (bits == "8") return name[0] == 's' ? then(int8_t()) : then(uint8_t());
  if (bits == "16") return name[0] == 's' ? then(int16_t()) : then(uint16_t());
  if (bits == "32") return name[0] == 's' ? then(int32_t()) : then(uint32_t());
  return name[0] == 's' ? then(int64_t()) : then(uint64_t());
}

template <class T>
Step conversion_for(const Words &opcode) {
  return by_type(opcode[opcode.size() - 2], [&](auto to) -> Step {
    using To = decltype(to);
    // These would be rounded twice, or need a saturation that no kernel asks for.
    if constexpr (std::is_same_v<To, Half> ? !std::is_same_v<T, float>
                                           : std::is_integral_v<To> && !std::is_integral_v<T>)
      return nullptr;
    else
      return opcode.size() == 3 || opcode[1] == "rn" ? STEP(To(a)) : nullptr;
  });
}

template <class T>
Step typed_step(const Words &opcode, size_t results, size_t operands) {
  std::string name = opcode[0];
  if (name == "cvt") return conversion_for<T>(opcode);
  if (name == "setp") return comparison_for<T>(opcode[1]);
  if (name == "ld" && opcode[1] == "param" && operands == 2) return load_parameter<T>;
  if (name == "ld") return operands == 2 ? load<T, 1> : operands == 3 ? load<T, 2> : load<T, 4>;
  if (name == "st") return operands == 2 ? store<T, 1> : operands == 3 ? store<T, 2> : store<T, 4>;
  if (name == "atom") return atomic_for(opcode[2]);
  for (size_t i = 1; i + 1 < opcode.size(); i++) name += "." + opcode[i];
  if constexpr (std::is_floating_point_v<T>) return of_floats<T>(name);
  if constexpr (std::is_integral_v<T> && sizeof(T) > 1) {
    constexpr int HALF = 4 * sizeof(T);
    if (name == "mov" && results == 2) return unpack<T>;
    OPCODE("mov", T((a & ((1ull << HALF) - 1)) | uint64_t(b) << HALF));
    return of_integers<T>(name);
  }
  return nullptr;
}

}  // namespace

Step step_for(const Words &opcode, size_t results, size_t operands) {
  using T = uint64_t;
  const std::string &name = opcode[0];
  // A predicate is its lowest bit.
  OPCODE("selp", c & 1 ? a : b);
  if (operands == 2) OPCODE("mov", a);
  if (opcode.size() < 2) return nullptr;
  return by_type(opcode.back(), [&](auto value) {
    return typed_step<decltype(value)>(opcode, results, operands);
  });
}
