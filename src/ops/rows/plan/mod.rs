//! `RowPlan`: an index that is analysed and uploaded once, then run on many matrices.

mod describe;
mod planner;
mod table;

use std::ops::Range;
use std::sync::Arc;

use self::table::{Move, Table, ZEROS};
use super::bank::{BANK, Bank, rows_alike};
use super::index::Negative;
use super::scatter::{Groups, reduce_groups};
use super::{GATHER_OPS, SCATTER_OPS, expect_rows, gather, shape_of_rows};
use crate::call::{Argument, Call};
use crate::cl::HostSpan;
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error};
use crate::grid::bits_for;
use crate::memory::Memory;
use crate::ops::primitive::entries::{Entries, EntryLayout};
use crate::ops::{Op, Scaled};
use crate::placement::Access::{self, Read, Update, Write};
use crate::program::Program;
use crate::space::Space;
use crate::view::{MAX_ELEMENTS, Storage, View};
use crate::walk::{self, WALKING, WORDS_AND_NUMBERS, transfer_sources};

pub static RUN: Program =
    Program { name: "plan", source: transfer_sources!("rows/bank", "rows/plan"), types: WORDS_AND_NUMBERS, ..WALKING };

pub struct RowPlan {
    pub context: Arc<Context>,
    pub description: String,
    entries: i64,
    heights: Vec<i64>,
    negative: Negative,
    gather: Uploaded,
    scatter: Uploaded,
    duplicates: Option<Duplicates>,
}

struct Uploaded {
    table: Table,
    /// Pieces, bookmarks and list.
    memory: [Arc<Memory>; 3],
}

struct Duplicates {
    groups: Groups,
    /// The first entry of each matrix, and then the end.
    starts: Vec<i64>,
}

fn upload<T: bytemuck::NoUninit>(context: &Context, values: &[T]) -> Result<Arc<Memory>> {
    context.allocator.allocate_copy("the plan", bytemuck::cast_slice(values))
}

impl Uploaded {
    fn new(context: &Context, table: Table) -> Result<Self> {
        let memory =
            [upload(context, &table.pieces)?, upload(context, &table.bookmarks())?, upload(context, &table.list)?];
        Ok(Self { table: Table { list: Vec::new(), ..table }, memory })
    }
}

impl Duplicates {
    fn new(context: &Context, moves: &[Move], heights: &[i64], entries: i64) -> Result<Self> {
        let row_bits = bits_for(heights.iter().copied().max().unwrap_or(0));
        let no_key = (heights.len() as i64).saturating_mul(1 << row_bits).min(i64::MAX - 1);
        let layout = EntryLayout::new(moves.len() as i64, no_key, entries)?;
        let word =
            |next: &Move| ((next.matrix << row_bits | next.row) as u64) << layout.position_bits | next.flat as u64;
        let memory = upload(context, &moves.iter().map(word).collect::<Vec<_>>())?;
        let largest = moves.chunk_by(|a, b| (a.matrix, a.row) == (b.matrix, b.row)).map(<[_]>::len).max();
        let start = |matrix| moves.partition_point(|next| next.matrix < matrix) as i64;
        Ok(Self {
            groups: Groups { entries: Entries { memory, layout }, row_bits, largest: largest.unwrap_or(0) as i64 },
            starts: (0..=heights.len() as i64).map(start).collect(),
        })
    }

    fn groups_on(&self, matrices: &Range<usize>) -> Groups {
        let Groups { entries, row_bits, largest } = &self.groups;
        let (first, end) = (self.starts[matrices.start], self.starts[matrices.end]);
        let layout = EntryLayout { first, count: end - first, ..entries.layout };
        Groups { entries: Entries { layout, ..entries.clone() }, row_bits: *row_bits, largest: *largest }
    }
}

/// The index in row-major order, wherever it lives.
fn read_index(context: &Context, index: &View) -> Result<Vec<i64>> {
    let mut bytes: Vec<u64> = Vec::new();
    let (count, size) = (index.count() as usize, index.dtype.size() as usize);
    bytes.try_reserve_exact(count).map_err(|_| error!(Memory, "the host has no memory for {count} indexes"))?;
    bytes.resize(count, 0);
    let dense = &mut bytemuck::cast_slice_mut(&mut bytes)[..count * size];
    if count > 0 {
        HostSpan::lend(dense, |span| {
            let out = View::dense("index", Storage::Host(span), index.dtype, &index.shape);
            context.run("row_plan_create", [(&out, Write), (index, Read)], |call, [out, index]| {
                walk::copy(call, out, index)
            })
        })?;
    }
    Ok(match index.dtype {
        DType::I32 => bytemuck::cast_slice::<_, i32>(dense).iter().map(|&value| value.into()).collect(),
        _ => bytemuck::cast_vec(bytes),
    })
}

impl RowPlan {
    pub fn new(context: &Arc<Context>, index: &View, heights: &[i64], negative: Negative) -> Result<Self> {
        index.expect_type(DType::INDEXES)?;
        index.expect_rank(1..=2, "(n,) or (n, 2)")?;
        let pairs = index.rank() == 2;
        if pairs {
            index.expect_shape(&[index.shape[0], 2])?;
        }
        ensure!(
            pairs || heights.len() == 1,
            Value,
            "row_counts has {} entries; an index of plain rows needs one",
            heights.len()
        );
        ensure!(!pairs || negative != Negative::Wrap, Value, "negative is wrap, which (matrix, row) pairs do not take");
        if let Some(at) = heights.iter().position(|height| !(0..=MAX_ELEMENTS).contains(height)) {
            return Err(error!(Value, "row_counts[{at}] is {}; it must be from 0 to 2^56", heights[at]));
        }
        let schedule = planner::schedule(&read_index(context, index)?, pairs, heights, negative)?;
        let duplicates =
            schedule.with_duplicates.as_ref().map(|moves| Duplicates::new(context, moves, heights, schedule.entries));
        Ok(Self {
            context: context.clone(),
            description: describe::describe(&schedule, heights.len()),
            entries: schedule.entries,
            heights: heights.to_vec(),
            negative,
            duplicates: duplicates.transpose()?,
            gather: Uploaded::new(context, schedule.gather)?,
            scatter: Uploaded::new(context, schedule.scatter)?,
        })
    }

    pub fn expect_matrices(&self, count: i64) -> Result<()> {
        let planned = self.heights.len();
        ensure!(count == planned as i64, Value, "the plan is for {planned} matrices, and {count} were given");
        Ok(())
    }

    pub fn gather(&self, srcs: &[View], out: &View, scaled: Scaled) -> Result<()> {
        scaled.check(&self.context, GATHER_OPS, out)?;
        let (negative, access) = gather::effect(scaled.op, self.negative);
        self.run("row_plan_gather", (out, access), (srcs, Read), |call, out, srcs| {
            let mut zeros = negative == Negative::Zero;
            for matrices in banks(&self.gather.table, srcs) {
                let first = if std::mem::take(&mut zeros) { ZEROS } else { matrices.start as i64 };
                self.gather.walk(
                    call,
                    out,
                    (&srcs[matrices.clone()], matrices.start),
                    first..matrices.end as i64,
                    scaled,
                    true,
                )?;
            }
            if zeros {
                self.gather.walk(call, out, (&[out], 0), ZEROS..0, scaled, true)?;
            }
            Ok(())
        })
    }

    pub fn scatter(&self, dsts: &[View], src: &View, scaled: Scaled) -> Result<()> {
        scaled.check(&self.context, SCATTER_OPS, src)?;
        self.run("row_plan_scatter", (src, Read), (dsts, Update), |call, src, dsts| {
            banks(&self.scatter.table, dsts).into_iter().try_for_each(|matrices| {
                let (bank, first) = (&dsts[matrices.clone()], matrices.start);
                match self.duplicates.as_ref().filter(|_| scaled.op != Op::Copy) {
                    Some(duplicates) => reduce_groups(call, bank, first, src, &duplicates.groups_on(&matrices), scaled),
                    None => {
                        self.scatter.walk(call, src, (bank, first), first as i64..matrices.end as i64, scaled, false)
                    }
                }
            })
        })
    }

    fn run(
        &self,
        operation: &'static str,
        flat: (&View, Access),
        (matrices, access): (&[View], Access),
        body: impl FnOnce(&mut Call, &View, &[&View]) -> Result<()>,
    ) -> Result<()> {
        flat.0.expect_shape(&shape_of_rows(flat.0, self.entries)?)?;
        for (number, (matrix, &height)) in matrices.iter().zip(&self.heights).enumerate() {
            expect_rows(matrix, height, flat.0)
                .map_err(|cause| Error { message: format!("matrix {number} of {cause}"), ..cause })?;
        }
        let arrays: Vec<_> = matrices.iter().map(|matrix| (matrix, access)).chain([flat]).collect();
        self.context.run_many(operation, &arrays, |call, views| {
            body(call, &views[matrices.len()], &views[..matrices.len()].iter().collect::<Vec<_>>())
        })
    }
}

/// Cuts the matrices that `table` uses into ranges that one launch can take.
fn banks(table: &Table, matrices: &[&View]) -> Vec<Range<usize>> {
    let mut banks: Vec<Range<usize>> = Vec::new();
    for number in (0..matrices.len()).filter(|&number| !table.pieces_on(number as i64..number as i64 + 1).is_empty()) {
        match banks.last_mut() {
            Some(bank) if number < bank.start + BANK && rows_alike(matrices[bank.start], matrices[number]) => {
                bank.end = number + 1
            }
            _ => banks.push(number..number + 1),
        }
    }
    banks
}

impl Uploaded {
    /// Runs the pieces on the matrices `numbers`. Those but `ZEROS` are in `bank`, from `first`.
    fn walk(
        &self,
        call: &mut Call,
        flat: &View,
        (bank, first): (&[&View], usize),
        numbers: Range<i64>,
        scaled: Scaled,
        into_flat: bool,
    ) -> Result<()> {
        let pieces = self.table.pieces_on(numbers);
        let (Some(front), Some(back)) = (pieces.first(), pieces.last()) else { return Ok(()) };
        let action = scaled.action(&[&[flat], bank].concat());
        // One run is a strided view, and needs no table.
        if pieces.len() == 1 && front.is_run() && front.matrix != ZEROS {
            let (flat, matrix) = (
                flat.rows(front.flat, front.flat_step, front.len()),
                bank[0].rows(front.row, front.row_step, front.len()),
            );
            let (dst, src) = if into_flat { (&flat, &matrix) } else { (&matrix, &flat) };
            return walk::transfer(call, dst, src, action);
        }
        let views = if into_flat { [flat, bank[0]] } else { [bank[0], flat] };
        let space = Space::by_rows(&views, action.dtype, back.end - front.begin);
        let flat = space.operand(usize::from(!into_flat));
        let bank = Bank::new(bank, first, space.operand(usize::from(into_flat)).layout);
        let outputs = if into_flat { vec![flat] } else { bank.operands() };
        let [pieces, bookmarks, list] = &self.memory;
        let arguments: [&dyn Argument; _] = [&flat, &bank, pieces, bookmarks, list, &front.begin, &into_flat];
        call.walk(&RUN, &space, &outputs, action, &arguments)
    }
}
