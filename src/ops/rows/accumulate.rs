//! Scatters and reductions by id that a CPU does with no sort, in an accumulator for each place (accumulate.cl).

use super::index::{Indexing, check_indexes_with};
use crate::array::view::{View, dims_from};
use crate::error::Result;
use crate::kernel::dtype::{DType, Family};
use crate::kernel::primitive::FAN_BITS;
use crate::kernel::program::Variant;
use crate::kernel::reductions::Op;
use crate::kernel::rows::{ACCUMULATE, Accumulate, MergeAccumulators, RowIndex};
use crate::kernel::shared::{Divisor, Grid, List, Outcome, Shares};
use crate::layout::grid::{Cut, div_up};
use crate::layout::path::Fit;
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;
use crate::ops::scaled::{Scaled, update};
use crate::runtime::call::Call;
use crate::runtime::fault::Explain;

/// Where each array stands among the views of the `Space`.
const DST: usize = 0;
const SRC: usize = 1;
const INDEX: usize = 2;

/// Row i of `src` goes to the row of `dst` that row i of `index` names. They agree behind their first axes.
#[derive(Clone, Copy)]
pub struct Accumulation<'a> {
    pub dst: &'a View<'a>,
    pub src: &'a View<'a>,
    /// From `as_rows`. Its columns may differ.
    pub index: &'a View<'a>,
    /// Of its list, only the size counts.
    pub rules: RowIndex<'a>,
    pub op: Op,
    pub work: DType,
}

/// An index in the shape of `src`, whose axes it has or starts with. As bytes, it is never taken apart with the
/// elements of `src`.
pub fn as_rows<'a>(index: &View<'a>, src: &View) -> View<'a> {
    let strides = dims_from(src.rank(), |axis| index.strides.get(axis).copied().unwrap_or(0));
    View { dtype: DType::U8, shape: src.shape, strides, ..index.clone() }
}

/// How the threads share a job, as accumulate.cl describes it.
struct Sharing {
    lines: Shares,
    terms: Shares,
    parts: i64,
}

impl<'a> Accumulation<'a> {
    /// Each matrix is a line: terms with dense rows and one index. Columns that are not so become lines of their own.
    fn lines(&self) -> Option<Space<'a>> {
        let space = Space::by_rows(&[self.dst, self.src, self.index], self.work, self.src.shape[0]);
        let is_one_line = space.has_dense_rows(SRC) && space.column.strides[INDEX] == 0;
        if is_one_line || space.column.extent == 1 { Some(space) } else { space.with_columns_stacked() }
    }

    /// The kernels are built for `src` as it is stored.
    fn storage_type(&self) -> Option<DType> {
        ACCUMULATE[0].type_for(self.src.stored(), self.work)
    }

    /// `are_sorted` says that a sort would cost nothing, because the caller has brought one.
    pub fn fit(&self, tuning: &Tuning, are_sorted: bool) -> Fit {
        let figures = tuning.figures;
        let height = self.rules.height;
        let count = self.src.shape[0];
        let has_mode = self.op.entry().is_some_and(|entry| entry.running.is_some());
        let has_room = [height, count].iter().all(|size| (1..1 << 31).contains(size));
        if tuning.is_gpu() || !has_mode || !has_room || self.src.is_empty() {
            return Fit::No;
        }
        let Some(space) = self.lines() else { return Fit::No };
        let width = space.column.extent;
        let is_readable = self.storage_type().is_some() || width == 1 && self.src.dtype.family() != Family::Complex;
        let row_bytes = width * self.work.size();
        let is_near = row_bytes * height <= figures.near_accumulator_bytes;
        // Lines that interleave in memory would each read all of it.
        let interleave = space.outer.iter().any(|axis| axis.strides[SRC].abs() < space.row.strides[SRC].abs());
        let beats_sort = row_bytes <= figures.narrow_row_bytes
            || is_near && !are_sorted && row_bytes <= figures.widest_accumulated_bytes;
        Fit::of(is_readable, beats_sort && !interleave && height <= figures.accumulators_per_term * count)
    }

    fn sharing(&self, tuning: &Tuning, space: &Space, row_bytes: i64) -> Sharing {
        let figures = tuning.figures;
        let height = self.rules.height;
        let count = space.row.extent;
        let width = space.column.extent;
        let is_far = row_bytes * height > figures.near_accumulator_bytes;
        let lines = Shares::of_tasks(tuning, space.matrices(), (2 * count + height) * width);
        let mut sharing = Sharing { lines, terms: Shares::of_size(count, count), parts: 1 };
        let threads = tuning.threads().min(figures.most_accumulating_threads).min(count * width / figures.share_grain);
        if space.matrices() > 1 || threads < 2 {
            return sharing;
        }
        let is_associative = self.op.is_extreme() || self.work == DType::I64;
        // Each share has accumulators to clear and to merge, which must cost less than its terms do.
        let shares = threads.min(count / (figures.accumulators_per_term * height));
        if is_associative && !is_far && shares > 1 {
            sharing.terms = Shares::of_size(count, div_up(count, shares));
        } else if is_far || row_bytes >= figures.picked_row_bytes {
            sharing.parts = threads.min(height);
        }
        sharing
    }

    /// For a job that fits. The index is checked here if it comes with the wording of its fault, and the
    /// `row_length` of its positions. It must then be the list in `rules`.
    pub fn run(&self, call: &mut Call, outcome: Outcome, checking: Option<(Explain, i64)>) -> Result<()> {
        let Some(dtype) = self.storage_type() else {
            let distinct = self.src.without_broadcasts();
            let converted = call.scratch_array(self.work, &distinct.shape)?;
            update(call, &converted, &distinct, Scaled::COPY)?;
            let src = &converted.broadcast_to(&self.src.shape)?;
            return Accumulation { src, ..*self }.run(call, outcome, checking);
        };
        let space = self.lines().expect("a job that fits");
        let variant = call.tuning.filled_by(&ACCUMULATE, dtype, self.op.running_mode(), space.column.extent);
        self.launch(call, &variant, &space, outcome, checking)
    }

    fn launch(
        &self,
        call: &mut Call,
        variant: &Variant,
        space: &Space,
        outcome: Outcome,
        checking: Option<(Explain, i64)>,
    ) -> Result<()> {
        let count = space.row.extent;
        let pieces = div_up(space.column.extent, variant.lanes);
        // A scalar accumulator is followed by its count.
        let row_bytes = (pieces * variant.lanes + i64::from(variant.lanes == 1)) * self.work.size();
        let Sharing { lines, terms, parts } = self.sharing(call.tuning, space, row_bytes);
        let room = div_up(self.rules.height, parts);
        let parts = div_up(self.rules.height, room);
        let groups = lines.per_list() * terms.per_list() * parts;

        let needs_nodes = self.op.is_linear() && self.work != DType::I64;
        let levels = if needs_nodes { i64::from(count.ilog2()) / FAN_BITS } else { 0 };
        // Each array starts on a cache line, so that no two threads share one.
        let array = |bytes_per_place: i64| div_up(room * bytes_per_place, 64) * 64;
        let counts_offset = array(row_bytes);
        let nodes_offset = counts_offset + array(if variant.lanes == 1 { 0 } else { 4 });
        let scratch_stride = nodes_offset + array(levels * row_bytes);
        let scratch = call.scratch(&[groups], scratch_stride)?;

        let mut gate = call.gate();
        let mut check = call.no_check();
        match checking {
            Some((explain, row_length)) if space.matrices() == 1 => check = call.check(explain, row_length)?,
            Some((explain, row_length)) => {
                check_indexes_with(call, Indexing { index: self.rules, count, row_length }, explain)?;
                gate = call.gate();
            }
            None => {}
        }
        let list = List { step: space.row.strides[INDEX], size: self.rules.list.size, ..List::NONE };
        let job = Accumulate {
            grid: Grid::new(space, Cut::finest(pieces)),
            gate,
            check,
            dst: space.operand(DST),
            src: space.operand(SRC),
            indexes: space.operand(INDEX),
            index: RowIndex { list, ..self.rules },
            op: self.op,
            outcome,
            lines,
            terms,
            parts: Divisor::new(parts),
            room,
            is_far: (self.rules.height * row_bytes > call.tuning.figures.near_accumulator_bytes).into(),
            levels,
            scratch: scratch.pointer(),
            scratch_stride,
            counts_offset,
            nodes_offset,
        };
        call.launch_groups(variant, groups, &job)?;
        if terms.per_list() == 1 {
            return Ok(());
        }
        let places = Shares::of_tasks(call.tuning, room, groups * space.column.extent);
        let merging = MergeAccumulators { job: Accumulate { gate: call.gate(), ..job }, places };
        call.launch_groups(variant, places.per_list(), &merging)
    }
}
