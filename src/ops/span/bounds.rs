//! The starts and ends of given spans.

use super::sequences::Sequences;
use crate::array::view::{Dims, View};
use crate::error::{Error, Result, error};
use crate::kernel::declare::ParameterBlock;
use crate::kernel::dtype::DType;
use crate::kernel::shared::{Grid, Shares};
use crate::kernel::span::{CheckSpans, EachSpan, Marks, PREPARE, SpanLists};
use crate::layout::grid::{Cut, div_up};
use crate::layout::space::Space;
use crate::ops::primitive::tree::mark_words;
use crate::runtime::call::Call;
use crate::runtime::zeros::Zeros;
use crate::runtime::fault::Position;

fn outside(position: Position, [start, end, length]: [i64; 3]) -> Error {
    error!(Index, "span {position} is [{start}, {end}), which is outside the sequence of length {length}")
}

/// Checks the shapes of starts and ends, and gives the number of spans in a sequence.
pub fn span_count(sequences: &Sequences, starts: &View, ends: &View) -> Result<i64> {
    starts.expect_rank(1.., "(spans,) or (..., spans)")?;
    let spans = starts.shape[starts.rank() - 1];
    for view in [starts, ends] {
        view.expect_type(DType::INDEXES)?;
        view.expect_rank(1.., "(spans,) or (..., spans)")?;
        view.expect_shape(&view.shape[..view.rank() - 1].iter().copied().chain([spans]).collect::<Dims>())?;
        view.broadcast_to(&sequences.batch_with(&[spans]))?;
    }
    Ok(spans)
}

/// Starts and ends on the device.
pub struct Bounds<'a> {
    /// As (..., spans, 1), with the batch's axes.
    pub views: [View<'a>; 2],
    /// The same, but a single list if the whole batch shares one.
    distinct: [View<'a>; 2],
    pub shared: bool,
    pub spans: i64,
    pub length: i64,
    /// Spans up to this long are read with no tree.
    pub longest_direct: i64,
    /// No span that needs the tree is longer.
    pub longest: i64,
    marks: Zeros,
}

/// Starts and ends are views `first` and the next of `space`.
pub fn span_lists<'a>(space: &Space<'a>, first: usize) -> SpanLists<'a> {
    SpanLists { starts: space.indexes(first), ends: space.indexes(first + 1) }
}

impl<'a> Bounds<'a> {
    /// Stops the call if a span that is not empty leaves its sequence. If they are to be `reduced`,
    /// also marks the nodes that they need.
    pub fn checked(call: &mut Call, sequences: &Sequences, [starts, ends]: [&View<'a>; 2], reduced: bool) -> Result<Self> {
        let (spans, length) = (starts.shape[starts.rank() - 1], sequences.length);
        let shared = starts.rank() == 1 && ends.rank() == 1;
        let stretch = |shape: &[i64]| -> Result<[View<'a>; 2]> {
            let one = |view: &View<'a>| view.with_axis(view.rank(), 1).broadcast_to(shape);
            Ok([one(starts)?, one(ends)?])
        };
        let views = stretch(&sequences.batch_with(&[spans, 1]))?;
        let distinct = if shared { stretch(&[spans, 1])? } else { views.clone() };
        // A CPU gains by reading a span in one go, as long as all of them cost only a few passes over x.
        let [least, most] = call.tuning.figures.direct_span;
        let longest_direct = if reduced { (16 * length / spans.max(1)).clamp(least, most) } else { length };
        let lists = if length > longest_direct && spans > 0 { distinct[0].count() / spans } else { 0 };
        let marks = Zeros::new(call, div_up(lists.saturating_mul(mark_words(length)), 2))?;
        let mut bounds = Self { views, distinct, shared, spans, length, longest_direct, longest: length, marks };
        bounds.longest = Some(bounds.check(call)?).filter(|&longest| longest > longest_direct).unwrap_or(0);
        Ok(bounds)
    }

    /// Gives a bound on their lengths, which is exact where asking costs no wait.
    fn check(&self, call: &mut Call) -> Result<i64> {
        let space = self.distinct_space();
        let (grid, shares) = (Grid::of_elements(&space), Shares::for_check(call.tuning, space.count()));
        let check = call.check(outside, if self.shared { 0 } else { self.spans })?;
        let each = EachSpan { grid, spans: span_lists(&space, 0), length: self.length };
        let by_group = call.scratch(&[shares.per_list()], 8)?;
        let checking = CheckSpans { check, shares, each, longest: by_group.pointer(), longest_direct: self.longest_direct, marks: self.marks() };
        call.launch_groups(&call.tuning.only(&PREPARE), shares.per_list(), &checking)?;
        if !call.device.is_built_in() {
            return Ok(self.length);
        }
        let longest = |group| call.device.allocator.read_value::<i64>(&by_group, 8 * group as usize);
        (0..shares.per_list()).try_fold(0, |most, group| Ok(longest(group)?.clamp(most, self.length)))
    }

    pub fn marks(&self) -> Marks<'_> {
        Marks { words: self.marks.region(), stride: self.list_stride(mark_words(self.length)) }
    }

    fn distinct_space(&self) -> Space<'_> {
        Space::batched(&self.distinct.each_ref())
    }

    pub fn lists(&self) -> i64 {
        self.distinct_space().matrices()
    }

    /// How far apart the sequences' data lie, where each distinct list has `each` items of it.
    pub fn list_stride(&self, each: i64) -> i64 {
        if self.shared { 0 } else { each }
    }

    /// Launches a kernel of prepare.cl over the distinct spans.
    pub fn for_each_span<'s, Block: ParameterBlock>(
        &'s self,
        call: &Call,
        block: impl FnOnce(EachSpan<'s>) -> Block,
    ) -> Result<()> {
        let space = self.distinct_space();
        let grid = Grid::new(&space, Cut::new(call.tuning, &space, 1, 8, None));
        let each = EachSpan { grid, spans: span_lists(&space, 0), length: self.length };
        call.launch(&call.tuning.only(&PREPARE), grid.tiles, &block(each))
    }
}
