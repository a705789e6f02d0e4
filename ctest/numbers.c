#include "numbers.h"

const uint32_t MOVED_TYPES[] = {ROWCL_U8,  ROWCL_I16,  ROWCL_F32, ROWCL_F64,
                                ROWCL_C64, ROWCL_C128, 0};
const uint32_t NUMBER_TYPES[] = {ROWCL_F32, ROWCL_F16, ROWCL_BF16, ROWCL_F64,
                                 ROWCL_I32, ROWCL_I64, 0};
const uint32_t FLOAT_TYPES[] = {ROWCL_F32, ROWCL_F16, ROWCL_BF16, ROWCL_F64, 0};

int size_of(uint32_t dtype) {
  return (int[]){0, 1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 8, 16}[dtype];
}

bool is_float(uint32_t dtype) { return dtype >= ROWCL_F16 && dtype <= ROWCL_F64; }

bool is_computable(uint32_t dtype) { return dtype != ROWCL_F64 || device.has_f64; }

const char *name_of(uint32_t dtype) {
  return (const char *[]){"",    "bool", "i8",  "u8",   "i16", "u16", "i32", "u32",
                          "i64", "u64",  "f16", "bf16", "f32", "f64", "c64", "c128"}[dtype];
}

static int fraction_bits(uint32_t dtype) {
  return dtype == ROWCL_F16 ? 10 : dtype == ROWCL_BF16 ? 7 : dtype == ROWCL_F32 ? 23 : 52;
}

double epsilon_of(uint32_t dtype) { return is_float(dtype) ? ldexp(1, -fraction_bits(dtype)) : 0; }

static double decode_half(uint16_t bits, int fraction) {
  int top = 0x7fff >> fraction, field = bits >> fraction & top, rest = bits & ((1 << fraction) - 1);
  double size = field == top
                    ? (rest ? NAN : INFINITY)
                    : ldexp(rest + (field ? 1 << fraction : 0), MAX(field, 1) - top / 2 - fraction);
  return bits >> 15 ? -size : size;
}

static uint16_t encode_half(double value, int fraction) {
  int top = 0x7fff >> fraction, sign = signbit(value) ? 0x8000 : 0;
  if (isnan(value)) return 0x7fff;
  if (isinf(value)) return sign | top << fraction;
  int field = value == 0 ? 1 : MAX(ilogb(value) + top / 2, 1);
  // A carry out of the fraction lands in the exponent, as it should.
  int bits =
      ((field - 1) << fraction) + (int)nearbyint(ldexp(fabs(value), top / 2 + fraction - field));
  return sign | MIN(bits, top << fraction);
}

double decode(uint32_t dtype, const void *element) {
  switch (dtype) {
    case ROWCL_F16:
    case ROWCL_BF16:
      return decode_half(*(const uint16_t *)element, fraction_bits(dtype));
    case ROWCL_F32:
      return *(const float *)element;
    case ROWCL_F64:
      return *(const double *)element;
    case ROWCL_I8:
      return *(const int8_t *)element;
    case ROWCL_I16:
      return *(const int16_t *)element;
    case ROWCL_U64:
      return (double)*(const uint64_t *)element;
    case ROWCL_U16:
      return *(const uint16_t *)element;
    case ROWCL_U32:
      return *(const uint32_t *)element;
    case ROWCL_I32:
      return *(const int32_t *)element;
    case ROWCL_I64:
      return (double)*(const int64_t *)element;
    default:
      CHECK(size_of(dtype) == 1);
      return *(const uint8_t *)element;
  }
}

void encode(uint32_t dtype, void *element, double value) {
  switch (dtype) {
    case ROWCL_F16:
    case ROWCL_BF16:
      *(uint16_t *)element = encode_half(value, fraction_bits(dtype));
      break;
    case ROWCL_F32:
      *(float *)element = (float)value;
      break;
    case ROWCL_F64:
      *(double *)element = value;
      break;
    case ROWCL_U64:
      *(uint64_t *)element = (uint64_t)value;
      break;
    case ROWCL_I16:
    case ROWCL_U16:
      *(uint16_t *)element = (uint16_t)(int)value;
      break;
    case ROWCL_I32:
    case ROWCL_U32:
      *(uint32_t *)element = (uint32_t)(int64_t)value;
      break;
    case ROWCL_I64:
      *(int64_t *)element = (int64_t)value;
      break;
    default:
      CHECK(size_of(dtype) == 1);
      *(uint8_t *)element = (uint8_t)(int)value;
  }
}

double in_arithmetic(uint32_t dtype, double value) {
  return is_float(dtype) && dtype != ROWCL_F64 ? (float)value : value;
}

double combined(uint32_t dtype, uint32_t op, double alpha, double x, double dst) {
  switch (op) {
    case ROWCL_OP_ADD:
      return in_arithmetic(dtype, fma(alpha, x, dst));
    case ROWCL_OP_MUL:
      return in_arithmetic(dtype, dst * x);
    case ROWCL_OP_MIN:
      return !isnan(dst) && !(x >= dst) ? x : dst;
    case ROWCL_OP_MAX:
      return !isnan(dst) && !(x <= dst) ? x : dst;
    default:
      return in_arithmetic(dtype, alpha * x);
  }
}

double division_slack(uint32_t dtype, uint32_t op, double value) {
  return op == ROWCL_OP_MEAN && !device.has_rounded_division ? 4 * epsilon_of(dtype) * fabs(value)
                                                             : 0;
}
