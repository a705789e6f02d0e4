// Kaldi's own CPU code behind C functions, for the benchmark to time.

#include "cudamatrix/cu-array.h"
#include "cudamatrix/cu-matrix.h"

using Matrix = kaldi::CuSubMatrix<float>;

extern "C" {

Matrix *matrix(float *data, int rows, int columns, int stride) {
  return new Matrix(data, rows, columns, stride);
}

// Kaldi's executor scales after a copy, as here.
void copy_rows(Matrix *dst, Matrix *src, const int *indexes, float alpha) {
  dst->Mat().CopyRows(src->Mat(), indexes);
  if (alpha != 1) dst->Scale(alpha);
}

void add_rows(Matrix *dst, Matrix *src, const int *indexes, float alpha) {
  dst->Mat().AddRows(alpha, src->Mat(), indexes);
}

void copy_from_pointers(Matrix *dst, const float *const *rows) { dst->Mat().CopyRows(rows); }

void add_to_pointers(Matrix *src, float *const *rows, float alpha) {
  src->Mat().AddToRows(alpha, rows);
}

kaldi::CuArray<Int32Pair> *ranges(const Int32Pair *pairs, int count) {
  return new kaldi::CuArray<Int32Pair>(std::vector<Int32Pair>(pairs, pairs + count));
}

void add_row_ranges(Matrix *dst, Matrix *src, kaldi::CuArray<Int32Pair> *ranges) {
  dst->AddRowRanges(*src, *ranges);
}
}
