// Kaldi's own CPU code behind C functions, and a loop that times those and rowcl's without Python.

#include "cudamatrix/cu-array.h"
#include "cudamatrix/cu-matrix.h"

using Matrix = kaldi::CuSubMatrix<float>;
using Word = intptr_t;

extern "C" {

// Calls a function of up to eight pointers and integers.
void repeat(void (*function)(Word, Word, Word, Word, Word, Word, Word, Word), const Word *a,
            int times) {
  while (times--) function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
}

Matrix *matrix(float *data, int rows, int columns, int stride) {
  return new Matrix(data, rows, columns, stride);
}

kaldi::CuArray<Int32Pair> *ranges(const Int32Pair *pairs, int count) {
  return new kaldi::CuArray<Int32Pair>(std::vector<Int32Pair>(pairs, pairs + count));
}

// Each is named after its command. Kaldi's executor scales after a copy, as here.
#define COMMAND(name, Index, call, scales)                                  \
  void name(Matrix *self, Matrix *other, Index index, const float *alpha) { \
    (void)other, (void)index;                                               \
    self->call;                                                             \
    if (scales && *alpha != 1) self->Scale(*alpha);                         \
  }

COMMAND(kMatrixCopy, void *, CopyFromMat(*other), true)
COMMAND(kMatrixAdd, void *, AddMat(*alpha, *other), false)
COMMAND(kCopyRows, const int *, Mat().CopyRows(other->Mat(), index), true)
COMMAND(kAddRows, const int *, Mat().AddRows(*alpha, other->Mat(), index), false)
COMMAND(kCopyRowsMulti, const float *const *, Mat().CopyRows(index), true)
COMMAND(kAddRowsMulti, const float *const *, Mat().AddRows(*alpha, index), false)
COMMAND(kCopyToRowsMulti, float *const *, Mat().CopyToRows(index), false)
COMMAND(kAddToRowsMulti, float *const *, Mat().AddToRows(*alpha, index), false)
COMMAND(kAddRowRanges, kaldi::CuArray<Int32Pair> *, AddRowRanges(*other, *index), false)
}
