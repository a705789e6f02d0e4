"""docs/sampling.md in plain Python. Run it to print the known answers."""

import functools
import itertools
import math
from fractions import Fraction

MASK = 2**32 - 1
UNIFORM, SHUFFLE, FEISTEL, WEIGHTED, RACE, LOGITS = range(1, 7)
LOG_COEFFICIENTS = [
    float.fromhex(text)
    for text in (
        "-0x1.3a6096p-4", "0x1.049966p-3", "-0x1.0cdbeap-3", "0x1.22e936p-3", "-0x1.54833cp-3",
        "0x1.99a01cp-3", "-0x1.00020ep-2", "0x1.555554p-2", "-0x1.fffffep-2", "0x1p0",
    )
]  # fmt: skip


def philox(counter, key):
    (x, y, z, w), (k0, k1) = counter, key
    for _ in range(10):
        first, second = x * 0xD2511F53, z * 0xCD9E8D57
        x, y, z, w = second >> 32 ^ y ^ k0, second & MASK, first >> 32 ^ w ^ k1, first & MASK
        k0, k1 = k0 + 0x9E3779B9 & MASK, k1 + 0xBB67AE85 & MASK
    return x, y, z, w


def blocks(seed, stream, row, algorithm):
    a, b, c, d = philox(
        (stream & MASK, stream >> 32, row & MASK, row >> 32), (seed & MASK, seed >> 32)
    )
    return lambda i, part=0: philox((i & MASK, i >> 32, c, d ^ algorithm << 24 ^ part), (a, b))


def fraction(block):
    return sum(word << 32 * i for i, word in enumerate(block))


def shuffled(block, n):
    rest, items, order = fraction(block(n)), list(range(n)), []
    while items:
        taken, rest = divmod(rest * len(items), 2**128)
        order.append(items.pop(taken))
    return order


def scramble(x, key):
    x = (x ^ key) * 0x85EBCA6B & MASK
    return (x ^ x >> 15) * 0xC2B2AE35 & MASK


def permuted(block, n, i):
    bits = (n - 1).bit_length()
    low_bits = (bits + 1) // 2
    height = (n - 1 >> low_bits) + 1
    rounds = 48 if bits <= 8 else 24 if bits <= 16 else 12
    keys = [key for part in range(rounds // 4) for key in block(n, part)]
    while True:
        high, low = divmod(i, 2**low_bits)
        for first, second in zip(keys[::2], keys[1::2], strict=True):
            high = (high + (scramble(low, first) * height >> 32)) % height
            low = (low + (scramble(high, second) >> 32 - low_bits)) % 2**low_bits
        i = high << low_bits | low
        if i < n:
            return i


def weighted(block, p, positions):
    scale = 62 - (len(p) - 1).bit_length() - (math.frexp(max(p))[1] - 1)
    whole = [max(int(Fraction(each) * Fraction(2) ** scale), each > 0) for each in p]
    totals = list(itertools.accumulate(whole))
    targets = [fraction(block(i)) * totals[-1] >> 128 for i in positions]
    return [sum(total <= target for total in totals) for target in targets]


def fma(a, b, c=0.0):
    """Rounded once, to f32."""
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    unit = Fraction(2) ** (math.frexp(exact)[1] - 24)
    return float(round(exact / unit) * unit)


def unit_fraction(x, y, z):
    return fma(x >> 8, 2.0**-24, fma(y >> 8, 2.0**-48, fma(z >> 8, 2.0**-72, 2.0**-73)))


def exponential(x, y, z):
    u, rest = unit_fraction(x, y, z), unit_fraction(x ^ MASK, y ^ MASK, z ^ MASK)
    mantissa, power = math.frexp(rest)
    power -= mantissa < float.fromhex("0x1.6a09e6p-1")
    f, q = -u if power == 0 else math.ldexp(rest, -power) - 1, 0.0
    for coefficient in LOG_COEFFICIENTS:
        q = fma(q, f, coefficient)
    return fma(-power, float.fromhex("0x1.62e43p-1"), -fma(q, f))


def finish(block, weight):
    mantissa, power = math.frexp(weight)
    m = math.floor(mantissa * 2**24) / 2**23
    r = fma(m, float.fromhex("-0x1.e1e1e2p-2"), float.fromhex("0x1.69696ap0"))
    for _ in range(3):
        r = fma(r, fma(-m, r, 1), r)
    return Fraction(fma(exponential(*block[:3]), r)) / Fraction(2) ** power, block[3] >> 3


def choice(n, size, replace, p, seed, stream, row, start):
    positions = range(start, start + size)
    if p is not None and replace:
        return weighted(blocks(seed, stream, row, WEIGHTED), p, positions)
    if p is not None:
        block = blocks(seed, stream, row, RACE)
        order = sorted((i for i in range(n) if p[i]), key=lambda i: finish(block(i), p[i]))
        return order[start : start + size]
    if replace:
        return [fraction(blocks(seed, stream, row, UNIFORM)(i)) * n >> 128 for i in positions]
    if n <= 16:
        return shuffled(blocks(seed, stream, row, SHUFFLE), n)[start : start + size]
    return [permuted(blocks(seed, stream, row, FEISTEL), n, i) for i in positions]


EXP_COEFFICIENTS = [
    float.fromhex(text)
    for text in (
        "0x1.430912p-13", "0x1.5d87fep-10", "0x1.3b2ab6p-7", "0x1.c6b08ep-5", "0x1.ebfbep-3",
        "0x1.62e43p-1", "0x1p0",
    )
]  # fmt: skip


def rate_of(temperature):
    mantissa, power = math.frexp(min(max(temperature, 2.0**-60), 2.0**60))
    quotient = 0xB8AA3B295C17F0BB // int(mantissa * 2**24)
    shift = quotient.bit_length() - 25
    return math.ldexp((quotient >> shift) + 1 >> 1, shift - 38 - power)


@functools.cache
def logit_weight(top, logit, rate, bits):
    if logit == -math.inf or top - logit > 2.0**127:
        return 0
    depth = min(fma(fma(1, top, -logit), rate), 45)
    f, q = round(depth) - depth, 0.0
    for coefficient in EXP_COEFFICIENTS:
        q = fma(q, f, coefficient)
    return math.floor(math.ldexp(q, bits - round(depth)))


def kept_weights(logits, temperature, top_k, top_p, min_p):
    """The settings are f32 values, and a logit that is not allowed is -inf."""
    order = sorted(range(len(logits)), key=lambda i: -logits[i])[
        : top_k or None if temperature else 1
    ]
    bits = 40 - max(0, (len(logits) - 1).bit_length() - 23)
    weights = [logit_weight(logits[order[0]], logits[i], rate_of(temperature), bits) for i in order]
    totals = list(itertools.accumulate(weights))
    needed = max(1, math.ceil(Fraction(top_p) * totals[-1]))
    count, least = 1 + sum(total < needed for total in totals), Fraction(min_p) * 2**bits
    return {i: weight for i, weight in zip(order[:count], weights, strict=False) if weight >= least}


def sample_logits(logits, settings, seed, stream, row, start):
    kept = sorted(kept_weights(logits, *settings).items())
    totals = list(itertools.accumulate(weight for _, weight in kept))
    target = fraction(blocks(seed, stream, row, LOGITS)(start)) * totals[-1] >> 128
    return kept[sum(total <= target for total in totals)][0]


def known_answers():
    yield "# These never change. Weight i is ((i + 1) * 7919 mod 61) * 2^(i mod 9 - 4)."
    yield "# weighted replace n seed stream row start draws..."
    uniform = [1, 5, 16, 17, 256, 257, 65536, 65537, 10**7, 2**32 + 1, 2**63 - 1]
    cases = [(0, n) for n in uniform] + [(1, n) for n in (2, 17, 100, 5000)]
    for (has_weights, n), replace in itertools.product(cases, (1, 0)):
        p = [(i + 1) * 7919 % 61 * 2.0 ** (i % 9 - 4) for i in range(n * has_weights)] or None
        far = (0x0123456789ABCDEF, 2**64 - 1, 2**40 + 3, 2**32 - 2 if replace else n // 2)
        for place in ((1, 0, 0, 0), far):
            draws = choice(n, 6 if replace else min(6, n - place[3]), replace, p, *place)
            yield " ".join(map(str, [has_weights, replace, n, *place, *draws]))


if __name__ == "__main__":
    print(*known_answers(), sep="\n")
