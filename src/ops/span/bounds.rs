//! The starts and ends of given spans.

use std::sync::Arc;

use super::sequences::Sequences;
use crate::array::memory::Memory;
use crate::array::view::{Dims, Storage, View, dense_strides};
use crate::error::{Error, Result, ensure, error};
use crate::kernel::declare::{ParameterBlock, Pointer};
use crate::kernel::dtype::DType;
use crate::kernel::primitive::FAN;
use crate::kernel::program::Program;
use crate::kernel::rows::RowIndex;
use crate::kernel::shared::{Grid, List, Region, Shares};
use crate::kernel::span::{
    ANY_ORDER, BAD_INDEX, CENSUS_LISTS, CheckSpans, DEMANDED_FROM_ZERO, DEMANDED_ORDER, EachSpan, NOT_FROM_ZERO,
    NOTED_ORDER, OUT_OF_ORDER, PREPARE, SHORTEST_SLID, SLOT_TERMS, Slots, SpanFindings, SpanLists,
};
use crate::layout::grid::{Cut, div_up};
use crate::layout::space::Space;
use crate::ops::rows::index::out_of_range;
use crate::runtime::call::Call;
use crate::runtime::fault::Position;
use crate::runtime::zeros::Zeros;

/// A sliding node costs `FAN` additions at every row, so it pays only for spans that cover the
/// sequence more often than this.
const MOST_COVER: i64 = FAN * 3 / 2;

fn bad_span(position: Position, [start, end, length]: [i64; 3]) -> Error {
    let span = format!("span {position} is [{start}, {end})");
    let error = match length {
        BAD_INDEX => return out_of_range(Position { row_length: 0, ..position }, [start, end, 0]),
        OUT_OF_ORDER => error!(Value("starts"), "{span}; here spans must ascend and not overlap"),
        NOT_FROM_ZERO => error!(Value("offsets"), "offsets[0] is {start}; the first bag must start at 0"),
        _ if start >= 0 && end < 0 => error!(Index("ends"), "{span}; ends do not count from the back"),
        _ => {
            let side = if start < 0 { "starts" } else { "ends" };
            error!(Index(side), "{span}, which is outside the sequence of length {length}")
        }
    };
    error.at(position.coordinates())
}

/// Checks the shapes of starts and ends, and gives the number of spans in a sequence.
pub fn span_count(sequences: &Sequences, starts: &View, ends: &View) -> Result<i64> {
    starts.expect_rank(1.., "(spans,) or (..., spans)")?;
    let spans = starts.shape[starts.rank() - 1];
    for view in [starts, ends].into_iter().filter(|view| *view.shape != [spans]) {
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
    /// Their one list, if several sequences share it.
    only: Option<Box<[View<'a>; 2]>>,
    pub shared: bool,
    pub spans: i64,
    pub length: i64,
    /// No span is longer.
    pub longest: i64,
    /// Spans up to this long claim no slots.
    direct: i64,
    /// They are known to ascend, and not to overlap.
    pub ascend: bool,
    /// For spans that are to be reduced, and may be long.
    pub claims: Option<Claims>,
}

/// The memory of slots.cl.
pub struct Claims {
    pub census: Zeros,
    tables: Arc<Memory>,
    /// The slots that each list has.
    pub capacity: i64,
    /// The spans could need more.
    pub may_slide: bool,
}

/// Starts and ends are views `first` and the next of `space`.
pub fn span_lists<'a>(space: &Space<'a>, first: usize) -> SpanLists<'a> {
    SpanLists { starts: space.indexes(first), ends: space.indexes(first + 1) }
}

/// What is asked of spans, besides that they lie in their sequence.
#[derive(Clone, Copy, Default)]
pub struct Demands<'a> {
    /// They are to be reduced, so long ones claim slots for their nodes.
    pub reduced: bool,
    /// That will be by columns.cl, which reads longer ones well with no nodes.
    pub are_staged: bool,
    pub must_ascend: bool,
    /// Spans that must ascend must also start at 0.
    pub must_start_at_zero: bool,
    /// It would help to know that they do.
    pub might_ascend: bool,
    /// An index to check in the same launch.
    pub index: Option<(RowIndex<'a>, i64)>,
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
        let views = [starts.with_axis(starts.rank(), 1), ends.with_axis(ends.rank(), 1)];
        let (longest, ascend) = (demands.trusted.unwrap_or(length), demands.must_ascend);
        let direct = if demands.are_staged { SLOT_TERMS - 1 } else { call.tuning.figures.longest_direct };
        let mut bounds = Self { views, only: None, shared, spans, length, longest, direct, ascend, claims: None };
        bounds.stretch_over(sequences)?;
        let mut demands = demands;
        // Where a look costs nothing, it mostly shows that no span needs a node.
        if call.device.runs_at_once && (demands.trusted.is_none() || demands.reduced && !ascend) {
            let blocks = bounds.check(call, sequences, demands)?;
            let reduced = demands.reduced && (bounds.longest > direct || blocks > bounds.blocks_worth_sliding());
            demands = Demands { reduced, trusted: Some(bounds.longest), ..Demands::default() };
        }
        if demands.reduced && spans > 0 && bounds.longest >= if bounds.ascend { direct + 1 } else { SHORTEST_SLID } {
            bounds.claims = Some(bounds.room_for_claims(call)?);
        }
        if demands.trusted.is_none() || bounds.claims.is_some() {
            bounds.check(call, sequences, demands)?;
        }
        Ok(bounds)
    }

    /// Gives the views the batch's axes.
    fn stretch_over(&mut self, sequences: &Sequences) -> Result<()> {
        if !sequences.batch.is_empty() {
            self.only = self.shared.then(|| Box::new(self.views.clone()));
            for view in &mut self.views {
                *view = view.broadcast_to(&sequences.batch_with(&[self.spans, 1]))?;
            }
        }
        Ok(())
    }

    /// From now on, reads the copy that the check has made of the `count` distinct spans, at `offset` in
    /// `memory`. Another thread may change the caller's own.
    fn use_copy(&mut self, memory: &Arc<Memory>, offset: i64, dtype: DType, count: i64) {
        if let Some(only) = self.only.take() {
            self.views = *only;
        }
        for (side, view) in (0..).zip(&mut self.views) {
            view.storage = Storage::Device(memory.clone());
            view.offset = offset + side * count * dtype.size();
            view.dtype = dtype;
            view.strides = dense_strides(&view.shape, dtype.size());
        }
    }

    fn room_for_claims(&self, call: &mut Call) -> Result<Claims> {
        let (lists, direct, ascend) = (self.lists(), self.direct, self.ascend);
        let may_slide = !ascend && self.spans > FAN;
        let enough = match ascend {
            true => self.length / direct + self.length / SLOT_TERMS + 1,
            false => FAN * div_up(self.length, SLOT_TERMS),
        };
        let most = if self.longest > direct { self.spans.saturating_mul(div_up(self.longest, SLOT_TERMS)) } else { 0 };
        let capacity = most.min(enough);
        ensure!(capacity < 1 << 31, Value, "spans of {} rows are past the limit of 2^36", self.length);
        let census = Zeros::new(call, div_up(CENSUS_LISTS as i64 + lists, 2))?;
        let tables = call.scratch(&[lists, if capacity > 0 { capacity + self.spans } else { 0 }], 8)?;
        Ok(Claims { census, tables, capacity, may_slide })
    }

    fn blocks_worth_sliding(&self) -> i64 {
        (self.length.saturating_mul(self.lists()) / FAN).saturating_mul(MOST_COVER).clamp(1, i32::MAX.into())
    }

    /// Learns what it can without a wait of its own, and gives the blocks of spans if that is among it.
    /// Spans that are not trusted are replaced by their copy.
    fn check(&mut self, call: &mut Call, sequences: &Sequences, demands: Demands) -> Result<i64> {
        let (space, is_at_once) = (self.distinct_space(), call.device.runs_at_once);
        let (grid, shares) = (Grid::of_elements(&space), Shares::for_check(call.tuning, space.count()));
        let row_length = if self.shared { 0 } else { self.spans };
        let check = if demands.trusted.is_some() { call.no_check() } else { call.check(bad_span, row_length)? };
        let asks = demands.might_ascend && !self.ascend && call.sees_checks();
        let disorder = (asks && !is_at_once).then(|| Zeros::new(call, 1)).transpose()?;
        let (index, terms) = demands.index.unwrap_or((RowIndex::NONE, 0));
        let (index_shares, is_demanded) =
            (Shares::for_check(call.tuning, terms), self.ascend && demands.trusted.is_none());
        let (groups, size) = (shares.per_list().max(index_shares.per_list()), size_of::<SpanFindings>());
        // One piece of scratch memory has the groups' findings, and then the copy.
        let is_copied = demands.trusted.is_none();
        let copy_type = if self.length <= i32::MAX.into() { DType::I32 } else { DType::I64 };
        let findings_bytes = if is_at_once { groups * size as i64 } else { 0 };
        let copy_bytes = if is_copied { 2 * shares.count * copy_type.size() } else { 0 };
        let room = (is_at_once || is_copied).then(|| call.scratch(&[findings_bytes + copy_bytes], 1)).transpose()?;
        let findings = room.as_ref().filter(|_| is_at_once);
        let copy = room.as_ref().filter(|_| is_copied);
        let step = copy_type.size();
        let may_slide = self.claims.as_ref().is_some_and(|claims| claims.may_slide);
        let checking = CheckSpans {
            check,
            shares,
            each: EachSpan { grid, spans: span_lists(&space, 0), length: self.length },
            kept: copy.map_or(List::NONE, |copy| List {
                data: copy.pointer(),
                offset: findings_bytes,
                step,
                size: step,
            }),
            order: if is_demanded && demands.must_start_at_zero {
                DEMANDED_FROM_ZERO
            } else if is_demanded {
                DEMANDED_ORDER
            } else if asks {
                NOTED_ORDER
            } else {
                ANY_ORDER
            },
            disorder: disorder.as_ref().map_or(Region::UNUSED, Zeros::region),
            has_findings: is_at_once.into(),
            findings: findings.map_or(Pointer::UNUSED, |findings| findings.pointer()),
            slots: self.slots(),
            most_blocks: if may_slide { self.blocks_worth_sliding() } else { 0 },
            index_shares,
            index,
        };
        call.launch_groups(&call.tuning.only(&PREPARE), groups, &checking)?;
        drop(space);
        if let Some(copy) = copy {
            self.use_copy(copy, findings_bytes, copy_type, shares.count);
            self.stretch_over(sequences)?;
        }
        if let Some(Zeros { memory, first }) = disorder {
            self.ascend = call.device.allocator.read_value::<u64>(&memory, 8 * first as usize)? == 0;
        }
        let Some(findings) = findings else { return Ok(0) };
        let (mut longest, mut blocks, mut ascend) = (0, 0, asks);
        for group in 0..groups as usize {
            let own: SpanFindings = call.device.allocator.read_value(findings, size * group)?;
            (longest, blocks, ascend) =
                (longest.max(own.longest), blocks + own.blocks, ascend && own.has_disorder == 0);
        }
        (self.longest, self.ascend) = (longest, self.ascend || ascend);
        Ok(blocks)
    }

    pub fn slots(&self) -> Slots<'_> {
        let none = Slots {
            census: Region::UNUSED,
            tables: Pointer::UNUSED,
            stride: 0,
            capacity: 0,
            longest_direct: self.direct as u32,
        };
        self.claims.as_ref().map_or(none, |Claims { census, tables, capacity, .. }| Slots {
            census: census.region(),
            tables: tables.pointer(),
            stride: self.list_stride(capacity + self.spans),
            capacity: *capacity as u32,
            ..none
        })
    }

    fn distinct_space(&self) -> Space<'_> {
        Space::batched(&self.only.as_deref().unwrap_or(&self.views).each_ref())
    }

    pub fn lists(&self) -> i64 {
        if self.shared { 1 } else { self.distinct_space().matrices() }
    }

    /// How far apart the sequences' data lie, where each distinct list has `each` items of it.
    pub fn list_stride(&self, each: i64) -> i64 {
        if self.shared { 0 } else { each }
    }

    /// Launches a kernel over the distinct spans.
    pub fn for_each_span<'s, Block: ParameterBlock>(
        &'s self,
        call: &Call,
        program: &'static Program,
        block: impl FnOnce(EachSpan<'s>) -> Block,
    ) -> Result<()> {
        let space = self.distinct_space();
        let grid = Grid::new(&space, Cut::new(call.tuning, &space, 1, 8, None));
        let each = EachSpan { grid, spans: span_lists(&space, 0), length: self.length };
        call.launch(&call.tuning.only(program), grid.tiles, &block(each))
    }
}
