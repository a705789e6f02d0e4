//! Scans and counted reductions of groups that a CPU does with no sort (running_groups.cl).

use crate::array::types::Work;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::FAN_BITS;
use crate::kernel::reductions::Op;
use crate::kernel::rows::RowIndex;
use crate::kernel::shared::{Data, Grid, Outcome, Partials, Shares};
use crate::kernel::span::{RUNNING_GROUPS, RunGroups};
use crate::layout::grid::{Cut, div_up};
use crate::layout::path::Fit;
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;
use crate::ops::rows::groups::no_such_group;
use crate::ops::span::counted::{Counts, undivided};
use crate::ops::span::scan::Scanned;
use crate::ops::span::terms::Terms;
use crate::runtime::call::Call;

/// x has its terms along its first axis, as all the other arrays here have. There are no factors and no index.
#[derive(Clone, Copy)]
pub struct Running<'a> {
    pub terms: Terms<'a>,
    pub ids: RowIndex<'a>,
}

impl Running<'_> {
    pub fn fit(&self, tuning: &Tuning) -> Fit {
        let x = self.terms.x;
        let count = x.shape[0];
        if tuning.is_gpu() || x.is_empty() || count >= 1 << 32 || !(1..1 << 31).contains(&self.ids.height) {
            return Fit::No;
        }
        // The kernels take var only where each lane has a count of its own.
        let has_mode = !self.terms.op.reducer().takes_ddof || self.terms.have_gaps();
        let space = Space::by_rows(&[x], self.terms.work.dtype, count);
        let is_narrow = x.count() / count <= tuning.figures.widest_running;
        Fit::of(has_mode, (is_narrow || !space.has_dense_rows(0)) && self.ids.height <= 2 * count)
    }

    pub fn reduce(&self, call: &mut Call, (out, outcome): (&View, Outcome)) -> Result<()> {
        let Self { terms, ids } = *self;
        // Every op counts its terms, and a max of floats does so with no codec and no tree.
        let reduced = match terms.op {
            Op::Count if terms.have_gaps() => Terms { op: Op::Max, work: Work::of(Op::Max, [terms.x.dtype]), ..terms },
            Op::Count => terms.presence(),
            _ => undivided(terms),
        };
        let values = call.scratch_array(reduced.work.dtype, &out.shape)?;
        let counts = call.scratch_array(DType::I64, &out.shape)?;
        Running { terms: reduced, ids }.launch(
            call,
            Scanned { out: &values, empty: 0, is_exclusive: false },
            Some(&counts),
        )?;
        Counts::listed(counts).finish(
            call,
            terms,
            Some(&values).filter(|_| terms.op != Op::Count),
            (out, outcome),
            None,
        )
    }

    /// The ids must have been checked, since this writes as it goes.
    pub fn scan(&self, call: &mut Call, scanned: Scanned) -> Result<()> {
        self.launch(call, scanned, None)
    }

    fn launch(
        &self,
        call: &mut Call,
        Scanned { out, empty, is_exclusive }: Scanned,
        counts: Option<&View>,
    ) -> Result<()> {
        let Self { terms, ids } = *self;
        let reducer = terms.op.reducer();
        let mode = reducer.running.unwrap_or(reducer.with_gaps.unwrap_or(reducer.forward).1);
        let program = RUNNING_GROUPS.iter().find(|program| program.has_mode(mode)).expect("a program for each mode");
        let count = terms.x.shape[0];
        let absent = View::absent(&out.shape);
        let space = Space::by_rows(&[terms.x, out, counts.unwrap_or(&absent)], terms.work.dtype, 1);
        let variant = call.tuning.variant(program, terms.work.dtype, mode, space.column.extent > 1);
        let grid = Grid::new(&space, Cut::finest(div_up(space.column.extent, variant.lanes)));
        let threads = call.tuning.threads().min(div_up(terms.x.count(), call.tuning.figures.share_grain));
        // The threads of a scan would write to the same cache lines, if each took some of the groups.
        // Each part reads all the terms, so sharing pays only where a term costs more than to read it.
        let is_costly = mode.extras > 0 || 16 * ids.height > call.tuning.figures.near_accumulator_bytes;
        let shares_groups = grid.tiles == 1 && counts.is_some() && is_costly;
        let room = if shares_groups { div_up(ids.height, threads) } else { ids.height };
        let parts = div_up(ids.height, room);
        let lines = Shares::of_size(grid.tiles, div_up(grid.tiles, threads));
        let items = lines.per_list() * parts;

        // This is more than the state of a group needs, with its alignment. What is left over is never touched.
        let vector_bytes = 8 * variant.lanes;
        let state_bytes = div_up(room * 3 * (2 + mode.extras) * vector_bytes, 64) * 64;
        let states = call.scratch(&[items], state_bytes)?;
        let levels = i64::from(count.ilog2()) / FAN_BITS;
        let nodes = call.scratch(&[items, room, levels, 1 + mode.extras], vector_bytes)?;
        let gate = call.gate();
        let check = if counts.is_some() { call.check(no_such_group, 0)? } else { call.no_check() };
        let block = RunGroups {
            grid,
            gate,
            check,
            lines,
            parts,
            room,
            x: Data { stored: terms.stored().into(), ..space.data(0) },
            out: space.data(1),
            counts: space.indexes(2),
            ids,
            terms: count,
            op: terms.work.op(terms.op),
            ddof: terms.ddof.into(),
            is_exclusive: is_exclusive.into(),
            empty,
            states: states.pointer(),
            state_bytes,
            nodes: Partials { values: nodes.pointer(), ..Partials::NONE },
            levels,
        };
        call.launch_groups(&variant, items, &block)
    }
}
