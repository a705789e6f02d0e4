//! Turns views of any rank into what kernels work on: a stack of matrices.

use std::ops::Range;

use arrayvec::ArrayVec;

use crate::array::view::{MAX_RANK, View};
use crate::kernel::dtype::{DType, Family};
use crate::kernel::shared::{Data, Indexes, Layout, OUTER_AXES, Operand};

const MOST_VIEWS: usize = 6;

/// One axis of all the views of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub extent: i64,
    /// In bytes, one for each view.
    pub strides: [i64; MOST_VIEWS],
}

const SINGLE: Axis = Axis { extent: 1, strides: [0; MOST_VIEWS] };

type Axes = ArrayVec<Axis, { MAX_RANK + 2 }>;

/// The first view leads: axes are ordered to suit it.
#[derive(Clone)]
pub struct Space<'a> {
    views: ArrayVec<&'a View<'a>, MOST_VIEWS>,
    offsets: [i64; MOST_VIEWS],
    pub row: Axis,
    pub column: Axis,
    /// Fastest first.
    pub outer: Axes,
    /// Further outputs, laid out within a row like the first view, are not aligned as it is.
    pub has_ragged_outputs: bool,
}

#[inline(always)]
fn axis(views: &[&View], axis: usize) -> Axis {
    let mut strides = [0; MOST_VIEWS];
    for (stride, view) in strides.iter_mut().zip(views) {
        *stride = view.strides[axis];
    }
    Axis { extent: views[0].shape[axis], strides }
}

/// The widest word in which the elements of `data`, views of one type, can be moved.
#[inline]
pub fn word_for<'v>(data: impl IntoIterator<Item = &'v View<'v>>) -> DType {
    let places = |view: &View| match view.dtype.size() {
        size if size == view.dtype.alignment() && !view.is_unaligned => size,
        size => {
            let start = view.origin().map_or(0, |(_, origin)| origin) | view.offset;
            view.strides.iter().fold(size | start, |bits, stride| bits | stride)
        }
    };
    DType::word(1 << data.into_iter().fold(8, |bits, view| bits | places(view)).trailing_zeros())
}

/// How many of a kernel's elements, which are of `own` type, make one of the view's.
#[inline(always)]
fn parts_of(view: &View, own: DType) -> i64 {
    let part = if own.family() == Family::Unsigned { own } else { view.dtype.part() };
    view.dtype.size() >> part.size().trailing_zeros()
}

impl<'a> Space<'a> {
    #[inline(always)] // It is large, and so must be made in place.
    fn new(views: &[&'a View<'a>]) -> Self {
        let mut offsets = [0; MOST_VIEWS];
        let mut own = ArrayVec::new();
        for (offset, &view) in offsets.iter_mut().zip(views) {
            *offset = view.offset;
            own.push(view);
        }
        Self { views: own, offsets, row: SINGLE, column: SINGLE, outer: Axes::new(), has_ragged_outputs: false }
    }

    /// Takes the axes from `first` on as outer ones, after one for the parts of an element.
    fn add_axes_from(&mut self, first: usize, word: DType) {
        let extent = parts_of(self.views[0], word);
        if extent > 1 {
            let mut parts = Axis { extent, ..SINGLE };
            for (stride, view) in parts.strides.iter_mut().zip(&self.views) {
                *stride = view.dtype.size() / extent;
            }
            self.outer.push(parts);
        }
        self.add_axes(first..self.views[0].rank());
    }

    fn add_axes(&mut self, axes: Range<usize>) {
        for number in axes.rev().filter(|&number| self.views[0].shape[number] != 1) {
            self.outer.push(axis(&self.views, number));
        }
    }

    /// Orders the outer axes so that the leading view is passed through in order of address.
    fn put_in_memory_order(&mut self) {
        for axis in self.outer.iter_mut().filter(|axis| axis.strides[0] < 0) {
            for (offset, stride) in self.offsets.iter_mut().zip(&mut axis.strides) {
                *offset += (axis.extent - 1) * *stride;
                *stride = -*stride;
            }
        }
        self.outer.sort_by_key(|axis| axis.strides[0]);
    }

    /// Joins neighbouring outer axes that all views step through evenly.
    fn merge_axes(&mut self) {
        for next in (1..self.outer.len()).rev() {
            let faster = &self.outer[next - 1];
            let slower = &self.outer[next];
            if faster.strides.map(|stride| stride.wrapping_mul(faster.extent)) == slower.strides {
                self.outer[next - 1].extent *= self.outer.remove(next).extent;
            }
        }
    }

    fn take_axis(&mut self, number: usize) -> Axis {
        self.outer.pop_at(number).unwrap_or(SINGLE)
    }

    /// For views of one shape whose elements may be visited in any order.
    pub fn elementwise(views: &[&'a View<'a>], word: DType) -> Self {
        let mut space = Self::new(views);
        space.add_axes_from(0, word);
        space.put_in_memory_order();
        space.merge_axes();
        space.column = space.take_axis(0);
        // Rows follow a transposed input, so that a tile can use all of each cache line it reads.
        let column = &space.column;
        let is_finer = |axis: &Axis| {
            (1..views.len()).any(|i| axis.strides[i] != 0 && axis.strides[i].abs() < column.strides[i].abs())
        };
        space.row = space.take_axis(space.outer.iter().position(is_finer).unwrap_or(0));
        space
    }

    /// For views of one shape whose elements must keep their row-major order.
    pub fn ordered(views: &[&'a View<'a>], word: DType) -> Self {
        let mut space = Self::new(views);
        space.add_axes_from(0, word);
        space.merge_axes();
        (space.column, space.row) = (space.take_axis(0), space.take_axis(0));
        space
    }

    /// For views that agree behind axis 0, which the kernel indexes itself in `rows` steps.
    #[inline(always)]
    pub fn by_rows(views: &[&'a View<'a>], word: DType, rows: i64) -> Self {
        let row = Axis { extent: rows, ..axis(views, 0) };
        // Most are plain matrices, whose one other axis needs no sorting.
        let View { shape, strides, .. } = views[0];
        if shape.len() == 2 && shape[1] > 1 && strides[1] >= 0 && parts_of(views[0], word) == 1 {
            return Self { row, column: axis(views, 1), ..Self::new(views) };
        }
        Self::with_sorted_axes(views, word, row)
    }

    #[inline(never)] // Its result is then made in place, and so is that of `by_rows`.
    fn with_sorted_axes(views: &[&'a View<'a>], word: DType, row: Axis) -> Self {
        let mut space = Self { row, ..Self::new(views) };
        space.add_axes_from(1, word);
        space.put_in_memory_order();
        space.merge_axes();
        space.column = space.take_axis(0);
        space
    }

    /// For views that agree but for their last two axes, which are the matrices as they stand.
    /// Matrices are numbered in row-major order.
    pub fn batched(views: &[&'a View<'a>]) -> Self {
        let mut space = Self::new(views);
        let batch_rank = views[0].rank() - 2;
        (space.row, space.column) = (axis(views, batch_rank), axis(views, batch_rank + 1));
        space.add_axes(0..batch_rank);
        space.merge_axes();
        space
    }

    /// The first view's rows as elements: what is left without the column axis.
    pub fn without_columns(&self) -> Self {
        let mut space = self.clone();
        space.outer.insert(0, self.row);
        space.merge_axes();
        (space.column, space.row) = (space.take_axis(0), space.take_axis(0));
        space
    }

    /// The same elements as a stack of matrices of one column, if the stack has room for another axis.
    pub fn with_columns_stacked(&self) -> Option<Self> {
        let mut space = Self { column: SINGLE, ..self.clone() };
        space.outer.insert(0, self.column);
        space.merge_axes();
        (space.outer.len() <= OUTER_AXES).then_some(space)
    }

    pub fn with_rows(&self, rows: i64) -> Self {
        Self { row: Axis { extent: rows, ..self.row }, ..self.clone() }
    }

    pub fn matrices(&self) -> i64 {
        self.outer.iter().map(|axis| axis.extent).product()
    }

    pub fn count(&self) -> i64 {
        self.matrices() * self.row.extent * self.column.extent
    }

    #[inline]
    pub fn operand(&self, view: usize) -> Operand<'a> {
        let mut outer = [0; OUTER_AXES];
        for (stride, axis) in outer.iter_mut().zip(&self.outer) {
            *stride = axis.strides[view];
        }
        let row = self.row.strides[view];
        let column = self.column.strides[view];
        Operand { data: self.views[view].pointer(), layout: Layout { offset: self.offsets[view], row, column, outer } }
    }

    pub fn data(&self, view: usize) -> Data<'a> {
        Data { at: self.operand(view), stored: self.stored(view) }
    }

    /// 0 for a view that stands in for none.
    pub fn stored(&self, view: usize) -> u64 {
        if self.views[view].name.is_empty() { 0 } else { self.views[view].stored().into() }
    }

    /// Whether the numbers of a view's rows lie end to end.
    pub fn has_dense_rows(&self, view: usize) -> bool {
        self.column.strides[view] == self.views[view].dtype.alignment()
    }

    pub fn indexes(&self, view: usize) -> Indexes<'a> {
        Indexes { at: self.operand(view), size: self.views[view].index_size() }
    }

    /// The bytes of a view's memory up to its end.
    pub fn reach(&self, view: usize) -> i64 {
        self.views[view].reach().end
    }

    /// Whether the address of every row of a view is a multiple of `bytes`, a power of two.
    pub fn starts_rows_on(&self, view: usize, bytes: i64) -> bool {
        let first = self.views[view].origin().map_or(0, |(_, origin)| origin) | self.offsets[view];
        self.outer.iter().fold(first | self.row.strides[view], |bits, axis| bits | axis.strides[view]) & (bytes - 1)
            == 0
    }

    /// Whether a view's rows lie closer together than its columns.
    pub fn is_transposed(&self, view: usize) -> bool {
        let row = self.row.strides[view].unsigned_abs();
        let column = self.column.strides[view].unsigned_abs();
        row < column && row != 0 && self.row.extent > 1
    }

    /// Of the views after the first.
    pub fn any_transposed(&self) -> bool {
        (1..self.views.len()).any(|view| self.is_transposed(view))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extents(space: &Space) -> (i64, i64, i64) {
        (space.matrices(), space.row.extent, space.column.extent)
    }

    #[test]
    fn views_that_are_dense_in_any_order_or_direction_become_one_row() {
        let view = View::example(DType::F32, 4, &[3, 4, 5], &[20, -1, 4]);
        let space = Space::elementwise(&[&view, &view], DType::U32);
        assert_eq!(extents(&space), (1, 1, 60));
        assert_eq!(space.operand(1).layout.offset, 4);
    }

    #[test]
    fn a_row_mask_keeps_rows_apart() {
        let data = View::example(DType::F32, 0, &[3, 4, 5], &[20, 5, 1]);
        let mask = View::example(DType::Bool, 0, &[3, 4, 5], &[1, 0, 0]);
        assert_eq!(extents(&Space::elementwise(&[&data, &mask], DType::U32)), (1, 3, 20));
    }

    #[test]
    fn a_complex_number_off_its_size_moves_as_halves() {
        let mut view = View::example(DType::C64, 0, &[7], &[1]);
        assert_eq!(word_for([&view]), DType::U64);
        view.offset = 4;
        assert_eq!(extents(&Space::elementwise(&[&view], word_for([&view]))), (1, 1, 14));
    }
}
