// Finds a matrix among the BANK of one launch.

#include "shared/grid.cl"

// `within` is the offset, from the start of any of them, of one matrix of the stack.
INLINE Matrix bank_matrix(const Bank *bank, long within, long number) {
  const BankLayout *layout = &bank->layout;
  int wanted = (int)GREATER(number - layout->first, 0);
#if GPU
  // Indexing with a variable would move the bank from the parameters to scratch memory.
  Address data = bank->data[0];
  long offset = layout->offset[0], row = layout->row[0];
  if (wanted > 0) {
    UNROLLED for (int slot = 1; slot < BANK; slot++) {
      Address its_data = bank->data[slot];
      long its_offset = layout->offset[slot], its_row = layout->row[slot];
      if (slot == wanted) {
        data = its_data;
        offset = its_offset;
        row = its_row;
      }
    }
  }
#else
  Address data = bank->data[wanted];
  long offset = layout->offset[wanted], row = layout->row[wanted];
#endif
  Matrix matrix = {data + offset + within, row, layout->within_row.column};
  return matrix;
}
