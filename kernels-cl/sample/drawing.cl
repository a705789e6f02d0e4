// Where draws go.

#include "sample/philox.cl"
#include "shared/grid.cl"

INLINE Address place_of_draw(const Drawing *drawing, long row, long column) {
  return cell(only_matrix(&drawing->out.at), row, column);
}

INLINE void store_draw(const Drawing *drawing, long row, long column, long drawn) {
  store_index(place_of_draw(drawing, row, column), drawing->out.size, drawn);
}
