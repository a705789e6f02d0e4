// Element types, and their values as doubles.
#ifndef NUMBERS_H
#define NUMBERS_H

#include "harness.h"

// Lists of types, each ended by 0.
extern const uint32_t MOVED_TYPES[], NUMBER_TYPES[], FLOAT_TYPES[];

int size_of(uint32_t dtype);
bool is_float(uint32_t dtype);
// Whether the device does arithmetic on it. Any device moves any type.
bool is_computable(uint32_t dtype);
const char *name_of(uint32_t dtype);

double decode(uint32_t dtype, const void *element);
// Rounds to nearest, ties to even.
void encode(uint32_t dtype, void *element, double value);
// Rounds to the type in which arithmetic on `dtype` is done.
double in_arithmetic(uint32_t dtype, double value);

// What dst op= alpha * x gives.
double combined(uint32_t dtype, uint32_t op, double alpha, double x, double dst);
// The error to allow in a mean of about this size: none where division is rounded correctly.
double division_slack(uint32_t dtype, uint32_t op, double value);
// One unit in the last place, relative to the value.
double epsilon_of(uint32_t dtype);

#endif
