//! A plan's lists of moves and duplicates in device memory, and the launches that follow them.

use std::ops::Range;
use std::sync::Arc;

use super::move_list::{Move, MoveList};
use crate::array::view::View;
use crate::error::{Result, collect};
use crate::kernel::dtype::DType;
use crate::kernel::rows::{BANK, FollowPlan, PLAN, ZEROS};
use crate::kernel::shared::EntryLayout;
use crate::layout::grid::bits_for;
use crate::layout::space::Space;
use crate::layout::walk::Effect;
use crate::ops::primitive::clusters::{Clusters, Offsets, entry_layout};
use crate::ops::rows::bank::{are_aligned_alike, bank, rows_alike};
use crate::ops::rows::scatter::{Destinations, reduce_clusters};
use crate::ops::scaled::Scaled;
use crate::runtime::call::Call;
use crate::runtime::device::Device;
use crate::runtime::resident::Resident;
use crate::runtime::walk;

pub const PURPOSE: &str = "the plan";

pub struct Uploaded {
    /// Without its list.
    move_list: MoveList,
    ranges: Resident,
    search_hints: Resident,
    list: Resident,
}

/// The matrices of one launch.
#[derive(Clone, Copy)]
pub struct Matrices<'a> {
    pub views: &'a [&'a View<'a>],
    /// The number of the first.
    pub first: usize,
}

impl Uploaded {
    pub fn new(home: &Arc<Device>, move_list: MoveList) -> Result<Self> {
        Ok(Self {
            ranges: Resident::of(home, PURPOSE, &move_list.ranges)?,
            search_hints: Resident::of(home, PURPOSE, &move_list.search_hints()?)?,
            list: Resident::of(home, PURPOSE, &move_list.list)?,
            move_list: MoveList { list: Vec::new(), ..move_list },
        })
    }

    /// Cuts the matrices that are used into ranges that one launch can take.
    pub fn banks<'a>(&'a self, matrices: &'a [&'a View<'a>]) -> impl Iterator<Item = Matrices<'a>> {
        let is_used = |number: &usize| !self.move_list.ranges_on(*number as i64..*number as i64 + 1).is_empty();
        let mut used = (0..matrices.len()).filter(is_used).peekable();
        std::iter::from_fn(move || {
            let first = used.next()?;
            let fits = |&number: &usize| number < first + BANK && rows_alike(matrices[first], matrices[number]);
            let last = std::iter::from_fn(|| used.next_if(fits)).last().unwrap_or(first);
            Some(Matrices { views: &matrices[first..=last], first })
        })
    }

    /// Follows the ranges on the matrices `numbers`. Those but `ZEROS` are among `matrices`.
    pub fn follow(
        &self,
        call: &Call,
        flat: &View,
        Matrices { views, first }: Matrices,
        numbers: Range<i64>,
        scaled: Scaled,
        into_flat: bool,
    ) -> Result<()> {
        let ranges = self.move_list.ranges_on(numbers);
        let (Some(front), Some(back)) = (ranges.first(), ranges.last()) else { return Ok(()) };
        let ends = if into_flat { [flat, views[0]] } else { [views[0], flat] };
        let mut effect = scaled.effect(call, ends[0], ends[1])?;
        if DType::WORDS.contains(&effect.dtype) {
            effect = Effect::moving(views.iter().copied().chain([flat]));
        }
        // One run is a strided view, and needs no list of moves.
        if ranges.len() == 1 && front.is_run() && front.matrix != ZEROS {
            let flat = flat.rows(front.flat, front.flat_step, front.len());
            let matrix = views[0].rows(front.row, front.row_step, front.len());
            let (dst, src) = if into_flat { (&flat, &matrix) } else { (&matrix, &flat) };
            return walk::transfer(call, dst, src, effect);
        }
        let mut space = Space::by_rows(&ends, effect.dtype, back.end - front.begin);
        space.has_ragged_outputs = !into_flat && !are_aligned_alike(views);
        let ranges = self.ranges.on(call.device)?;
        let search_hints = self.search_hints.on(call.device)?;
        let list = self.list.on(call.device)?;
        walk::walk(call, &PLAN, &space, effect, |walk| FollowPlan {
            walk,
            flat: space.operand(usize::from(!into_flat)),
            bank: bank(views, first, space.operand(usize::from(into_flat)).layout),
            ranges: ranges.pointer(),
            search_hints: search_hints.pointer(),
            list: list.pointer(),
            first_move: front.begin,
            into_flat: into_flat.into(),
        })
    }
}

/// Every move of a plan that names some row twice, clustered by destination.
pub struct Duplicates {
    entries: Resident,
    layout: EntryLayout,
    row_bits: i64,
    largest: i64,
    /// The first entry of each matrix, and then the end.
    starts: Vec<i64>,
    /// For one matrix whose rows are not many more than the moves: their number, and the first entry of each.
    offsets: Option<(i64, Resident)>,
}

impl Duplicates {
    pub fn new(home: &Arc<Device>, moves: &[Move], heights: &[i64], entries: i64) -> Result<Self> {
        let row_bits = bits_for(heights.iter().copied().max().unwrap_or(0));
        let no_key = (heights.len() as i64).saturating_mul(1 << row_bits).min(i64::MAX - 1);
        let layout = entry_layout(moves.len() as i64, no_key, entries)?;
        let word =
            |next: &Move| ((next.matrix << row_bits | next.row) as u64) << layout.position_bits | next.flat as u64;
        let largest = moves.chunk_by(|a, b| (a.matrix, a.row) == (b.matrix, b.row)).map(<[_]>::len).max();
        let start = |matrix| moves.partition_point(|next| next.matrix < matrix) as i64;
        let offsets = |height: i64| {
            let firsts = (0..=height).map(|row| moves.partition_point(|next| next.row < row) as i64);
            Resident::of(home, PURPOSE, &collect(firsts)?).map(|firsts| (height, firsts))
        };
        let only = heights.first().filter(|&&height| heights.len() == 1 && height / 2 <= moves.len() as i64);
        Ok(Self {
            offsets: only.filter(|_| home.tuning().is_gpu()).map(|&height| offsets(height)).transpose()?,
            entries: Resident::of(home, PURPOSE, &collect(moves.iter().map(word))?)?,
            layout,
            row_bits,
            largest: largest.unwrap_or(0) as i64,
            starts: collect((0..=heights.len() as i64).map(start))?,
        })
    }

    pub fn reduce(
        &self,
        call: &mut Call,
        src: &View,
        Matrices { views, first }: Matrices,
        scaled: Scaled,
    ) -> Result<()> {
        let begin = self.starts[first];
        let end = self.starts[first + views.len()];
        let layout = EntryLayout { first: begin, count: end - begin, ..self.layout };
        let (keys, offsets) = match &self.offsets {
            Some((height, firsts)) => (*height, Some(Offsets { memory: firsts.on(call.device)?.clone(), first: 0 })),
            None => (i64::MAX, None),
        };
        let clusters = Clusters { memory: self.entries.on(call.device)?.clone(), layout, offsets };
        let destinations = Destinations { clusters, row_bits: self.row_bits, largest: Some(self.largest), keys };
        reduce_clusters(call, views, first, src, &destinations, scaled)
    }
}
