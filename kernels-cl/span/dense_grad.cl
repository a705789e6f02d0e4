// The gradient of a sum where each term has one owner at most, as pass_grad.cl gives it. That is
// itself a weighted sum of dense rows: each row of x sums the gradients of its terms' owners.
//
// It differs from dense.cl in three ways. A term with no owner is left out, a gradient of zero
// gives zero whatever its weight, and no result is -0.

#define IS_GRADIENT 1

#include "span/dense.cl"
