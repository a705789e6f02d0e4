//! Making a plan, and running it.

use crate::layout::path::{Fit, Path};
use std::sync::Arc;

use super::uploaded::{Duplicates, Matrices, PURPOSE, Uploaded};
use super::{describe, planner};
use crate::array::view::{MAX_ELEMENTS, Storage, View};
use crate::backend::span::HostSpan;
use crate::error::{Result, collect, ensure, error, try_collect};
use crate::kernel::dtype::DType;
use crate::kernel::reductions::Op;
use crate::kernel::rows::{Negative, RowIndex, ZEROS};
use crate::ops::rows::accumulate::as_rows;
use crate::ops::rows::gather::{gather, treatment};
use crate::ops::rows::scatter::{accumulate, accumulation_of};
use crate::ops::rows::shapes::{GATHER_OPS, SCATTER_OPS, expect_rows};
use crate::ops::scaled::{Scaled, expect_op};
use crate::runtime::Access;
use crate::runtime::Access::{Read, Update, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;
use crate::runtime::conversion::convert;
use crate::runtime::resident::Resident;

pub struct RowPlan {
    pub context: Arc<Context>,
    pub description: String,
    pub entries: i64,
    /// Some entry is negative.
    skips: bool,
    pub heights: Vec<i64>,
    pub negative: Negative,
    gather: Uploaded,
    scatter: Uploaded,
    duplicates: Option<Duplicates>,
    /// The index itself, where a CPU reduces scalars faster as they come than in sorted order, or where a GPU
    /// gathers faster by that than by the list of moves.
    unsorted: Option<Resident>,
}

/// The index in row-major order, wherever it lives.
fn read_index(context: &Context, index: &View) -> Result<Vec<i64>> {
    let mut values = collect(std::iter::repeat_n(0i64, index.count() as usize))?;
    if values.is_empty() {
        return Ok(values);
    }
    let out = View::dense("index", Storage::Host(HostSpan::of_mut(&mut values)), DType::I64, &index.shape);
    context.run("row_plan_create", [(&out, Write), (index, Read)], |call, [out, index]| convert(call, out, index))?;
    drop(out);
    Ok(values)
}

impl RowPlan {
    pub fn new(context: &Arc<Context>, index: &View, heights: &[i64], negative: Negative) -> Result<Self> {
        let index = &*index.as_indexes()?;
        index.expect_rank(1..=2, "(n,) or (n, 2)")?;
        let pairs = index.rank() == 2;
        if pairs {
            index.expect_shape(&[index.shape[0], 2])?;
        }
        ensure!(
            pairs || heights.len() == 1,
            Value("row_counts"),
            "row_counts has {} entries; an index of plain rows needs one",
            heights.len()
        );
        ensure!(
            !pairs || negative != Negative::Wrap,
            Value("negative"),
            "negative is wrap, which (matrix, row) pairs do not take"
        );
        if let Some(at) = heights.iter().position(|height| !(0..=MAX_ELEMENTS).contains(height)) {
            return Err(error!(Value("row_counts"), "row_counts[{at}] is {}; it must be from 0 to 2^56", heights[at]));
        }
        let values = read_index(context, index)?;
        let schedule = planner::schedule(&values, pairs, heights, negative)?;
        let home = context.device_for(index.memory())?;
        let duplicates =
            schedule.with_duplicates.as_ref().map(|moves| Duplicates::new(home, moves, heights, schedule.entries));
        let has_few_rows = !pairs
            && duplicates.is_some()
            && heights[0] <= home.tuning().figures.few_plan_rows
            && !home.tuning().is_gpu();
        let is_plain_list =
            !pairs && schedule.skipped == 0 && schedule.gather.ranges.iter().any(|range| !range.is_run());
        let keeps_index = has_few_rows || home.tuning().is_gpu() && is_plain_list && heights[0] <= i32::MAX.into();
        let unsorted =
            || Resident::of(home, PURPOSE, &collect(values.iter().map(|&row| row.max(i32::MIN.into()) as i32))?);
        Ok(Self {
            unsorted: keeps_index.then(unsorted).transpose()?,
            context: context.clone(),
            description: describe::describe(&schedule, heights.len()),
            entries: schedule.entries,
            skips: schedule.skipped > 0,
            heights: collect(heights.iter().copied())?,
            negative,
            duplicates: duplicates.transpose()?,
            gather: Uploaded::new(home, schedule.gather)?,
            scatter: Uploaded::new(home, schedule.scatter)?,
        })
    }

    fn index_on(&self, call: &Call, unsorted: &Resident) -> Result<View<'static>> {
        Ok(View::dense("index", Storage::Device(unsorted.on(call.device)?.clone()), DType::I32, &[self.entries]))
    }

    fn expect_matrices(&self, count: i64) -> Result<()> {
        let planned = self.heights.len();
        ensure!(count == planned as i64, Value, "the plan is for {planned} matrices, and {count} were given");
        Ok(())
    }

    pub fn gather(&self, srcs: &[View], out: &View, scaled: Scaled) -> Result<()> {
        expect_op(scaled.op, GATHER_OPS)?;
        let out = &*scaled.room(out, srcs.first().unwrap_or(out));
        let srcs = try_collect(srcs.iter().map(|src| scaled.source(GATHER_OPS, out, src)))?;
        let (negative, access) = treatment(scaled.op, self.negative);
        let access = if self.skips { access } else { treatment(scaled.op, Negative::Error).1 };
        self.run(
            "row_plan_gather",
            (out, access),
            (&collect(srcs.iter().map(|src| &**src))?, Read),
            |call, out, srcs| {
                if let (Some(unsorted), &[src]) = (&self.unsorted, srcs)
                    && call.takes(Path::PlanIndex, Fit::when(call.tuning.is_gpu() && !self.skips))
                {
                    let listed = &self.index_on(call, unsorted)?;
                    let index = RowIndex { list: listed.as_list(), height: self.heights[0], negative: Negative::Wrap };
                    return gather(call, [out, src, listed], index, scaled);
                }
                let mut zeros = negative == Negative::Zero;
                for matrices in self.gather.banks(srcs) {
                    let first = if std::mem::take(&mut zeros) { ZEROS } else { matrices.first as i64 };
                    let end = (matrices.first + matrices.views.len()) as i64;
                    self.gather.follow(call, out, matrices, first..end, scaled, true)?;
                }
                if zeros {
                    self.gather.follow(call, out, Matrices { views: &[out], first: 0 }, ZEROS..0, scaled, true)?;
                }
                Ok(())
            },
        )
    }

    pub fn scatter(&self, dsts: &[View], src: &View, scaled: Scaled) -> Result<()> {
        expect_op(scaled.op, SCATTER_OPS)?;
        for dst in dsts {
            dst.expect_type_of(&dsts[0])?;
        }
        let src = scaled.source(SCATTER_OPS, dsts.first().unwrap_or(src), src)?;
        self.run("row_plan_scatter", (&src, Read), (&collect(dsts)?, Update), |call, src, dsts| {
            if let (Some(unsorted), &[dst]) = (&self.unsorted, dsts)
                && dst.count() == self.heights[0]
            {
                let listed = self.index_on(call, unsorted)?;
                let rules = RowIndex { list: listed.as_list(), height: self.heights[0], negative: self.negative };
                let index = &as_rows(&listed, src);
                let accumulation = accumulation_of([dst, src, index], rules, scaled.op);
                if call.takes(Path::PlanAccumulators, accumulation.fit(call.tuning, true)) {
                    return accumulate(call, accumulation, scaled, None);
                }
            }
            self.scatter.banks(dsts).try_for_each(|matrices| {
                let numbers = matrices.first as i64..(matrices.first + matrices.views.len()) as i64;
                match self.duplicates.as_ref().filter(|_| scaled.op != Op::Copy) {
                    Some(duplicates) => duplicates.reduce(call, src, matrices, scaled),
                    None => self.scatter.follow(call, src, matrices, numbers, scaled, false),
                }
            })
        })
    }

    fn run(
        &self,
        operation: &'static str,
        flat: (&View, Access),
        (matrices, access): (&[&View], Access),
        body: impl Fn(&mut Call, &View, &[&View]) -> Result<()>,
    ) -> Result<()> {
        self.expect_matrices(matrices.len() as i64)?;
        // The first matrix decides what a row is, since `out` may be of the binding's making.
        for (number, (matrix, &height)) in matrices.iter().zip(&self.heights).enumerate() {
            expect_rows(matrix, height, matrices[0])
                .map_err(|cause| cause.after(format_args!("matrix {number} of ")))?;
        }
        expect_rows(flat.0, self.entries, matrices.first().unwrap_or(&flat.0))?;
        let arrays = collect(matrices.iter().map(|&matrix| (matrix, access)).chain([flat]))?;
        self.context.run_many(operation, &arrays, &mut |call, placed| {
            body(call, placed.view(matrices.len()), &collect((0..matrices.len()).map(|number| placed.view(number)))?)
        })
    }
}
