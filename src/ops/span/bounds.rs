//! Checks the starts and ends of given spans on the device, and measures them (prepare.cl).
//!
//! The check also copies them, and later kernels read only the copy. Another thread that changes the caller's
//! arrays can then lead no kernel out of bounds.

use std::sync::Arc;

use super::sequences::Sequences;
use super::slots::{Claims, Extent, Needs};
use crate::array::memory::Memory;
use crate::array::view::{Dims, Storage, View, dense_strides};
use crate::error::{Error, Result, error};
use crate::kernel::declare::{ParameterBlock, Pointer};
use crate::kernel::dtype::DType;
use crate::kernel::primitive::FAN;
use crate::kernel::program::{Program, Variant};
use crate::kernel::rows::RowIndex;
use crate::kernel::shared::{Grid, List, Region, Shares};
use crate::kernel::span::{
    ANY_ORDER, BAD_INDEX, CheckSpans, DEMANDED_FROM_ZERO, DEMANDED_ORDER, EachSpan, NOT_FROM_ZERO, NOTED_ORDER,
    OUT_OF_ORDER, PREPARE, SHORTEST_SLID, SLOT_TERMS, Slots, SpanFindings, SpanLists,
};
use crate::layout::grid::Cut;
use crate::layout::path::{Fit, Path};
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;
use crate::ops::rows::groups::Grouping;
use crate::ops::rows::index::out_of_range;
use crate::runtime::call::Call;
use crate::runtime::fault::Position;
use crate::runtime::zeros::Zeros;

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
    /// The views without the batch's axes, if several sequences share one list of spans.
    only: Option<Box<[View<'a>; 2]>>,
    /// All sequences have the same spans.
    pub shared: bool,
    /// The number of spans in a sequence, and of its terms.
    pub spans: i64,
    pub length: i64,
    /// No span is longer.
    pub longest: i64,
    /// About how many terms the spans of `SHORTEST_SLID` or more have together, if the host has learned that.
    pub long_terms: Option<i64>,
    /// Spans up to this long claim no slots.
    direct: i64,
    /// They are known to ascend, and not to overlap.
    pub ascend: bool,
    /// For spans that are to be reduced, and may be long.
    pub claims: Option<Claims>,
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
    /// That will be by a kernel that reads spans this long with no nodes, if that is longer than usual.
    pub longest_direct: i64,
    /// If none is longer than this, it will be by a kernel that takes any span with no nodes.
    pub longest_alone: i64,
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

impl Demands<'_> {
    pub fn reduced_if(reduced: bool) -> Self {
        Self { reduced, ..Self::default() }
    }
}

/// Combines what each work-group of the check has found.
fn read_findings(call: &Call, findings: &Memory, groups: i64) -> Result<SpanFindings> {
    let mut all = SpanFindings { longest: 0, blocks: 0, has_disorder: 0 };
    for group in 0..groups as usize {
        let own: SpanFindings = call.device.allocator.read_value(findings, size_of::<SpanFindings>() * group)?;
        all.longest = all.longest.max(own.longest);
        all.blocks += own.blocks;
        all.has_disorder |= own.has_disorder;
    }
    Ok(all)
}

impl<'a> Bounds<'a> {
    /// Stops the call if a span that is not empty leaves its sequence, or a demand is not met.
    ///
    /// One kernel both checks the spans and lets the long ones claim slots. It is launched in up to three steps:
    ///
    /// 1. A device with no queue first runs it with no claims, and so learns whether any span needs nodes.
    /// 2. Otherwise, or if some span does, it runs with claims. Spans that step 1 has passed are not checked again.
    /// 3. If modest room has proved too little, and the call waits anyway, the spans claim again with full room.
    pub fn checked(
        call: &mut Call,
        sequences: &Sequences,
        [starts, ends]: [&View<'a>; 2],
        demands: Demands,
    ) -> Result<Self> {
        let spans = starts.shape[starts.rank() - 1];
        let length = sequences.length;
        let shared = starts.rank() == 1 && ends.rank() == 1;
        let views = [starts.with_axis(starts.rank(), 1), ends.with_axis(ends.rank(), 1)];
        let longest = demands.trusted.unwrap_or(length);
        let ascend = demands.must_ascend;
        let direct = demands.longest_direct.max(call.tuning.figures.longest_direct);
        let mut bounds =
            Self { views, only: None, shared, spans, length, longest, long_terms: None, direct, ascend, claims: None };
        bounds.stretch_over(sequences)?;
        let mut demands = demands;
        // On a device with no queue, the host can look at the spans before it allocates. That mostly shows that
        // no span needs a node, and then no second launch follows.
        if call.device.runs_at_once && (demands.trusted.is_none() || demands.reduced && bounds.may_need_nodes()) {
            let blocks = bounds.check(call, sequences, demands)?;
            bounds.long_terms = Some(blocks.saturating_mul(FAN));
            let needs_nodes =
                bounds.longest > direct.max(demands.longest_alone) || blocks > bounds.blocks_worth_sliding(call.tuning);
            let reduced = demands.reduced && needs_nodes;
            demands = Demands { reduced, trusted: Some(bounds.longest), ..Demands::default() };
        }
        if !(demands.reduced && bounds.may_need_nodes()) {
            if demands.trusted.is_none() {
                bounds.check(call, sequences, demands)?;
            }
            return Ok(bounds);
        }
        let is_modest = call.takes(Path::ModestNodes, bounds.fit_of_modest_nodes(call, sequences));
        bounds.claim(call, sequences, demands, is_modest)?;
        // A call that waits anyway can learn that its spans overlap, and then take the room that they need.
        if is_modest && call.waits_anyway() && Needs::read(call, bounds.claims.as_ref().expect("claims"))?.slides {
            let again = Demands { trusted: Some(bounds.longest), ..Demands::default() };
            bounds.claim(call, sequences, again, false)?;
        }
        Ok(bounds)
    }

    /// Room for the worst overlap is several times the size of the terms. A device with streams would have to
    /// allocate that in every call.
    fn fit_of_modest_nodes(&self, call: &Call, sequences: &Sequences) -> Fit {
        let elements =
            sequences.shape_with(&[self.length]).iter().fold(1i64, |all, &extent| all.saturating_mul(extent));
        let is_large = elements > call.tuning.figures.most_elements_that_may_slide;
        let can_be_counted = self.spans < 1 << 32 && self.longest > self.direct;
        Fit::of(call.tuning.is_gpu() && !self.ascend && can_be_counted, call.device.has_streams && is_large)
    }

    /// Checks the spans, and has the long ones claim their slots.
    fn claim(&mut self, call: &mut Call, sequences: &Sequences, demands: Demands, is_modest: bool) -> Result<()> {
        let Self { spans, length, longest, direct, ascend, .. } = *self;
        let extent = Extent { lists: self.lists(), spans, length, longest, direct, ascend, is_modest };
        self.claims = Some(Claims::new(call, extent)?);
        self.check(call, sequences, demands).map(drop)
    }

    /// The places of each group, as spans.
    pub fn of_groups(call: &mut Call, sequences: &Sequences, grouping: &Grouping, demands: Demands) -> Result<Self> {
        let bounds = [0, 1].map(|first| grouping.offsets.rows(first, 1, grouping.offsets.count() - 1));
        let demands = Demands { must_ascend: true, trusted: Some(grouping.largest), ..demands };
        Self::checked(call, sequences, bounds.each_ref(), demands)
    }

    /// For dense_grad.cl, which takes missing lists to mean that each term is a span.
    pub fn of_single_terms(sequences: &Sequences) -> Self {
        let length = sequences.length;
        let views = [0, 1].map(|_| View::absent(&sequences.batch_with(&[length, 1])));
        let direct = SLOT_TERMS - 1;
        Self {
            views,
            only: None,
            shared: true,
            spans: length,
            length,
            longest: 1,
            long_terms: None,
            direct,
            ascend: true,
            claims: None,
        }
    }

    /// This is only a guess at the terms that a work-item joins for one span, by which the spans are shared out.
    pub fn cost_of_a_span(&self, tuning: &Tuning) -> i64 {
        (self.length / self.spans).clamp(8, tuning.figures.longest_direct)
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

    /// Spans that are not trusted are checked, and replaced by the copy that the check makes. If there are
    /// `claims`, long spans claim their slots in the same launch.
    ///
    /// It also learns what it can without a wait of its own. It gives the number of blocks of `FAN` terms in
    /// the spans if it has learned that, and otherwise 0.
    fn check(&mut self, call: &mut Call, sequences: &Sequences, demands: Demands) -> Result<i64> {
        let space = self.distinct_space();
        let is_trusted = demands.trusted.is_some();
        let row_length = if self.shared { 0 } else { self.spans };
        let check = if is_trusted { call.no_check() } else { call.check(bad_span, row_length)? };
        let shares = Shares::for_check(call.tuning, space.count());
        let (index, terms) = demands.index.unwrap_or((RowIndex::NONE, 0));
        let index_shares = Shares::for_check(call.tuning, terms);
        let groups = shares.per_list().max(index_shares.per_list());

        // A device with no queue leaves each group's findings, which the host can read for nothing. Any other
        // leaves only a flag for spans out of order, and only if the call waits for the check anyway.
        let has_findings = call.device.runs_at_once;
        let order = self.order_to_check(call, demands);
        let disorder = (order == NOTED_ORDER && !has_findings).then(|| Zeros::new(call, 1)).transpose()?;

        // One piece of scratch memory has the findings, and then the copy.
        let copy_type = if self.length <= i32::MAX.into() { DType::I32 } else { DType::I64 };
        let step = copy_type.size();
        let findings_bytes = if has_findings { groups * size_of::<SpanFindings>() as i64 } else { 0 };
        let copy_bytes = if is_trusted { 0 } else { 2 * shares.count * step };
        let room =
            (has_findings || !is_trusted).then(|| call.scratch(&[findings_bytes + copy_bytes], 1)).transpose()?;
        let findings = room.as_ref().filter(|_| has_findings);
        let copy = room.as_ref().filter(|_| !is_trusted);

        let checking = CheckSpans {
            check,
            shares,
            each: EachSpan { grid: Grid::of_elements(&space), spans: span_lists(&space, 0), length: self.length },
            kept: copy.map_or(List::NONE, |copy| List {
                data: copy.pointer(),
                offset: findings_bytes,
                step,
                size: step,
            }),
            order,
            disorder: disorder.as_ref().map_or(Region::UNUSED, Zeros::region),
            has_findings: has_findings.into(),
            findings: findings.map_or(Pointer::UNUSED, |findings| findings.pointer()),
            slots: self.slots(),
            most_blocks: match &self.claims {
                // Nodes have no room to slide, so only running out of slots may set the flag.
                Some(claims) if claims.is_modest && !call.sees_checks() => i32::MAX.into(),
                Some(claims) if claims.may_slide => self.blocks_worth_sliding(call.tuning),
                _ => 0,
            },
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
        let found = read_findings(call, findings, groups)?;
        self.longest = found.longest;
        self.ascend |= order == NOTED_ORDER && found.has_disorder == 0;
        Ok(found.blocks)
    }

    /// What the check is to make of spans that descend or overlap.
    fn order_to_check(&self, call: &Call, demands: Demands) -> i64 {
        if !self.ascend {
            return if demands.might_ascend && call.sees_checks() { NOTED_ORDER } else { ANY_ORDER };
        }
        match (demands.trusted, demands.must_start_at_zero) {
            (Some(_), _) => ANY_ORDER,
            (None, true) => DEMANDED_FROM_ZERO,
            (None, false) => DEMANDED_ORDER,
        }
    }

    /// Whether some span could be long enough to use stored nodes.
    fn may_need_nodes(&self) -> bool {
        self.spans > 0 && self.longest >= if self.ascend { self.direct + 1 } else { SHORTEST_SLID }
    }

    /// With more blocks of `FAN` terms in all the spans than this, sliding nodes cost less than reading them.
    fn blocks_worth_sliding(&self, tuning: &Tuning) -> i64 {
        let blocks = self.length.saturating_mul(self.lists()) / FAN;
        blocks.saturating_mul(tuning.figures.cover_for_sliding).clamp(1, i32::MAX.into())
    }

    pub fn slots(&self) -> Slots<'_> {
        match &self.claims {
            Some(claims) => claims.in_kernel(self.list_stride(claims.capacity + self.spans), self.direct),
            None => Claims::none(self.direct),
        }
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
        self.for_each_row(call, &call.tuning.only(program), (self.spans, 8), block)
    }

    /// The same on a grid with that many `rows` for each distinct list, which are each worth `cost` elements of work.
    pub fn for_each_row<'s, Block: ParameterBlock>(
        &'s self,
        call: &Call,
        variant: &Variant,
        (rows, cost): (i64, i64),
        block: impl FnOnce(EachSpan<'s>) -> Block,
    ) -> Result<()> {
        let space = self.distinct_space().with_rows(rows);
        let grid = Grid::new(&space, Cut::new(call.tuning, &space, 1, cost, None));
        let each = EachSpan { grid, spans: span_lists(&space, 0), length: self.length };
        call.launch(variant, grid.tiles, &block(each))
    }

    /// Scratch memory for a start and an end in each of that many `rows` of each distinct list.
    pub fn room_for_pairs(&self, call: &mut Call, sequences: &Sequences, rows: i64) -> Result<View<'static>> {
        let shape = sequences.batch_with(&[rows, 2]);
        call.scratch_array(DType::I64, &shape[if self.shared { sequences.batch.len() } else { 0 }..])
    }

    /// For spans that a kernel has made of these, in `room_for_pairs`. None is longer than these are.
    pub fn derived(&self, call: &mut Call, sequences: &Sequences, pairs: &View<'a>, demands: Demands) -> Result<Self> {
        let sides = [0, 1].map(|side| pairs.slice(pairs.rank() - 1, side));
        Self::checked(call, sequences, sides.each_ref(), Demands { trusted: Some(self.longest), ..demands })
    }
}
