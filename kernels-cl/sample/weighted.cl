// Weighted draws, with replacement and without. They share one program, and its check of weights.

#include "sample/cumulative.cl"
#include "sample/race.cl"
#include "sample/short_rows.cl"
