// Up to BANK matrices in one launch. They may lie in different buffers and have different row
// strides, but within a row they are laid out alike. Mirrors bank.rs.

#define BANK 16
// clang-format off
#define EACH_SLOT(X) \
  X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
// clang-format on

typedef struct {
  long first;  // the number of the matrix in slot 0
  long offset[BANK], row[BANK];
} BankLayout;

typedef struct {
  Address data[BANK];
  const BankLayout *layout;
  long offset, column;
} Bank;

#define SLOT_PARAMETER(slot) Address bank_data##slot,
#define SLOT_VALUE(slot) bank_data##slot,
#define BANK_PARAMETERS EACH_SLOT(SLOT_PARAMETER) BankLayout bank_layout, Layout within_row
#define FIND_BANK(outer)                                                             \
  {                                                                                  \
    {EACH_SLOT(SLOT_VALUE)}, &bank_layout, matrix_offset(&grid, &within_row, outer), \
        within_row.column                                                            \
  }

INLINE Matrix bank_matrix(const Bank *bank, long number) {
  int wanted = (int)GREATER(number - bank->layout->first, 0);
#if GPU
  // Indexing with a variable would move the bank from the parameters to scratch memory.
  Address data = bank->data[0];
  long offset = bank->layout->offset[0], row = bank->layout->row[0];
#define TRY_SLOT(slot)                                                               \
  {                                                                                  \
    Address its_data = bank->data[slot];                                             \
    long its_offset = bank->layout->offset[slot], its_row = bank->layout->row[slot]; \
    if (slot == wanted) data = its_data, offset = its_offset, row = its_row;         \
  }
  if (wanted > 0) {
    EACH_SLOT(TRY_SLOT)
  }
#else
  Address data = bank->data[wanted];
  long offset = bank->layout->offset[wanted], row = bank->layout->row[wanted];
#endif
  Matrix matrix = {data + offset + bank->offset, row, bank->column};
  return matrix;
}
