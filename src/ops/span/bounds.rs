//! The starts and ends of given spans.

use super::sequences::Sequences;
use crate::array::view::{Dims, View};
use crate::error::{Error, Result, error};
use crate::kernel::declare::ParameterBlock;
use crate::kernel::dtype::DType;
use crate::kernel::rows::{Negative, RowIndex};
use crate::kernel::shared::{Grid, Shares};
use crate::kernel::span::{BAD_INDEX, CheckSpans, EachSpan, Marks, OUT_OF_ORDER, PREPARE, SpanLists};
use crate::layout::grid::{Cut, div_up};
use crate::layout::space::Space;
use crate::ops::primitive::tree::mark_words;
use crate::ops::rows::index::out_of_range;
use crate::runtime::call::Call;
use crate::runtime::fault::Position;
use crate::runtime::zeros::Zeros;

fn bad_span(position: Position, [start, end, length]: [i64; 3]) -> Error {
    match length {
        BAD_INDEX => out_of_range(Position { row_length: 0, ..position }, [start, end, 0]),
        OUT_OF_ORDER => {
            error!(Value, "span {position} is [{start}, {end}); a softmax needs spans that ascend and do not overlap")
        }
        _ if start >= 0 && end < 0 => {
            error!(Index, "span {position} is [{start}, {end}); ends do not count from the back")
        }
        _ => error!(Index, "span {position} is [{start}, {end}), which is outside the sequence of length {length}"),
    }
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
    /// No span is longer.
    pub longest: i64,
    marks: Zeros,
}

/// Starts and ends are views `first` and the next of `space`.
pub fn span_lists<'a>(space: &Space<'a>, first: usize) -> SpanLists<'a> {
    SpanLists { starts: space.indexes(first), ends: space.indexes(first + 1) }
}

/// What is asked of spans, besides that they lie in their sequence.
#[derive(Clone, Copy, Default)]
pub struct Demands<'a> {
    /// They are to be reduced, so the nodes that they need get marked.
    pub reduced: bool,
    pub must_ascend: bool,
    /// An index to check in the same launch, and the rows that it may name.
    pub index: Option<(&'a View<'a>, i64)>,
    /// They are known to be good, and no longer than this.
    pub trusted: Option<i64>,
}

impl<'a> Bounds<'a> {
    /// Stops the call if a span that is not empty leaves its sequence, or a demand is not met.
    pub fn checked(
        call: &mut Call,
        sequences: &Sequences,
        [starts, ends]: [&View<'a>; 2],
        demands: Demands,
    ) -> Result<Self> {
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
        let longest_direct = if demands.reduced { (16 * length / spans.max(1)).clamp(least, most) } else { length };
        let longest = demands.trusted.unwrap_or(length);
        let lists = if longest > longest_direct && spans > 0 { distinct[0].count() / spans } else { 0 };
        let marks = Zeros::new(call, div_up(lists.saturating_mul(mark_words(length)), 2))?;
        let mut bounds = Self { views, distinct, shared, spans, length, longest_direct, longest, marks };
        if demands.trusted.is_none() || longest > longest_direct {
            bounds.longest = bounds.check(call, demands)?;
        }
        Ok(bounds)
    }

    /// No span that needs the tree is longer.
    pub fn longest_in_tree(&self) -> i64 {
        if self.longest > self.longest_direct { self.longest } else { 0 }
    }

    /// Gives a bound on their lengths, which is exact where asking costs no wait.
    fn check(&self, call: &mut Call, demands: Demands) -> Result<i64> {
        let space = self.distinct_space();
        let (grid, shares) = (Grid::of_elements(&space), Shares::for_check(call.tuning, space.count()));
        let check = call.check(bad_span, if self.shared { 0 } else { self.spans })?;
        let each = EachSpan { grid, spans: span_lists(&space, 0), length: self.length };
        let (index, height) = demands.index.unzip();
        let index_shares = Shares::for_check(call.tuning, index.map_or(0, View::count));
        let groups = shares.per_list().max(index_shares.per_list());
        let by_group = call.scratch(&[groups], 8)?;
        let checking = CheckSpans {
            check,
            shares,
            each,
            must_ascend: demands.must_ascend.into(),
            longest: by_group.pointer(),
            longest_direct: self.longest_direct,
            marks: self.marks(),
            index_shares,
            index: RowIndex { list: View::list_of(index), height: height.unwrap_or(0), negative: Negative::Error },
        };
        call.launch_groups(&call.tuning.only(&PREPARE), groups, &checking)?;
        if !call.device.is_built_in() {
            return Ok(self.longest);
        }
        let longest = |group| call.device.allocator.read_value::<i64>(&by_group, 8 * group as usize);
        (0..groups).try_fold(0, |most, group| Ok(longest(group)?.clamp(most, self.length)))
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
