//! Launches of the kernels built on walk.cl, and the plainest of them: a strided copy.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::call::{Argument, Call, by_value};
use crate::dtype::DType;
use crate::error::Result;
use crate::grid::{Cut, Grid, div_up};
use crate::memory::Memory;
use crate::program::{PLAIN, Program, Variant, Vectors};
use crate::space::{Operand, Space, word_for};
use crate::tuning::Tuning;
use crate::view::{Storage, View, dims};

/// The sources of a kernel that walks rows from one source.
macro_rules! transfer_sources {
    ($($file:literal),+) => {
        $crate::program::sources!(
            "shared/grid", "shared/lanes", "shared/number", "shared/group", "shared/fault",
            "shared/transfer", "shared/walk", $($file),+
        )
    };
}
pub(crate) use transfer_sources;

/// Words are moved bit for bit; numbers take part in arithmetic.
pub const WORDS_AND_NUMBERS: &[DType] = {
    use DType::*;
    &[U8, U16, U32, U64, F16, BF16, F32, F64, I32, I64]
};

pub const WALKING: Program = Program { types: DType::WORDS, vectors: Vectors::Walking, ..PLAIN };

pub static COPY: Program =
    Program { name: "copy", source: transfer_sources!("shared/copy"), types: WORDS_AND_NUMBERS, ..WALKING };

/// The pieces that a work-item of the gpu profile has in flight.
const IN_FLIGHT: i64 = 4;
/// The work-items whose accesses a GPU merges.
const WARP: i64 = 32;
const WAVES: i64 = 4;
const MOST_TURNS: i64 = 8;

/// What a walk does to its elements: `dst op= alpha * src` in a number type, or a move of words.
#[derive(Clone, Copy)]
pub struct Action {
    pub dtype: DType,
    pub op: i64,
    pub alpha: u64,
}

impl Action {
    /// A bit-exact move between `data`, views of one type.
    pub fn moving<'v>(data: impl IntoIterator<Item = &'v View>) -> Self {
        Self { dtype: word_for(data), op: 0, alpha: 0 }
    }

    fn overwrites(&self) -> bool {
        self.op == 0
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Walk {
    row_jump: i64,
    piece_jump: i64,
    turns: i64,
    by_column: i64,
    streaming: i64,
    op: i64,
    alpha: u64,
}

by_value!(Walk);

pub struct Launch {
    variant: Variant,
    grid: Grid,
    walk: Walk,
}

/// Chooses a launch for a space whose first view is the output. `aligned` promises that every
/// output row starts on a 16-byte boundary.
fn choose(tuning: &Tuning, program: &'static Program, space: &Space, action: Action, aligned: bool) -> Launch {
    let (size, rows, width) = (action.dtype.size(), space.row.extent, space.column.extent);
    let by_column = width == 1 || space.is_transposed(0);
    let wide = !by_column && space.column.strides[0] == size && width * size >= 16;
    let variant = program.variant(tuning, action.dtype, program.modes[0], wide);
    let mut walk = Walk { turns: 1, by_column: by_column.into(), op: action.op, alpha: action.alpha, ..Walk::zeroed() };
    // With a transposed input, bands one or two cache lines wide use all that they read and write.
    let panel = match () {
        () if space.is_transposed(0) => Some(1),
        () if space.any_transposed() => Some(div_up(128, size * variant.lanes)),
        () => None,
    };
    if !tuning.is_gpu() {
        walk.streaming = (action.overwrites() && space.count() * size > tuning.streaming_bytes).into();
        let cut = Cut::new(tuning, space, div_up(width, variant.lanes), width.min(variant.lanes), panel);
        return Launch { variant, grid: Grid::new(space, cut), walk };
    }
    let pieces = div_up(width + if aligned { 0 } else { variant.lanes - 1 }, variant.lanes);
    let cut = Cut::new(tuning, space, pieces, 1, panel);
    let waste = |count| (div_up(count, IN_FLIGHT) * IN_FLIGHT) as f64 / count as f64;
    // Staying in one row saves looking up three more, but leaves no room to round up to panels.
    let stays_in_row = panel.is_none() && (pieces >= IN_FLIGHT * WARP || waste(pieces) < waste(rows));
    let grid = if stays_in_row {
        // Further turns spread the cost of finding the row, while a warp still shares it and the
        // device has several waves of groups to run.
        let spare = space.count() / variant.lanes / (IN_FLIGHT * tuning.group * tuning.busy_groups * WAVES);
        walk.turns = spare.min(pieces / (IN_FLIGHT * WARP)).clamp(1, MOST_TURNS);
        walk.piece_jump = div_up(pieces, IN_FLIGHT * walk.turns);
        Grid::covering(space, cut, rows, walk.piece_jump)
    } else {
        walk.row_jump = div_up(rows, IN_FLIGHT);
        Grid::covering(space, cut, walk.row_jump, pieces)
    };
    Launch { variant, grid, walk }
}

impl Call<'_> {
    /// Launches a program's `walk_rows` kernel. `outputs` are what it writes, laid out within a row
    /// like the first view of the space.
    pub fn walk(
        &mut self,
        program: &'static Program,
        space: &Space,
        outputs: &[Operand],
        action: Action,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        if space.count() == 0 {
            return Ok(());
        }
        let aligned = outputs.iter().all(|out| out.starts_rows_on(16));
        let Launch { variant, grid, walk } = choose(self.tuning, program, space, action, aligned);
        let gate = self.gate();
        self.launch(variant, "walk_rows", grid.tiles, &[&grid, &walk, &gate, &arguments])
    }

    /// Sets every bit of the first `words` 64-bit words of `memory` to `bit`.
    pub fn fill(&mut self, memory: &Arc<Memory>, words: i64, bit: bool) -> Result<()> {
        let out = View::dense("scratch", Storage::Device(memory.clone()), DType::U64, &[words]);
        let (storage, offset) = self.scalar([if bit { 0xff } else { 0 }; 16])?;
        let src = View { storage, offset, strides: dims(&[0]), ..out.clone() };
        // Later kernels rely on the contents even when a check has failed.
        self.ungated(|call| copy(call, &out, &src))
    }
}

/// `dst op= alpha * src`, for views of one shape on the device.
pub fn transfer(call: &mut Call, dst: &View, src: &View, action: Action) -> Result<()> {
    let space = Space::elementwise(&[dst, src], action.dtype);
    call.walk(&COPY, &space, &[space.operand(0)], action, &[&space.operand(0), &space.operand(1)])
}

pub fn copy(call: &mut Call, dst: &View, src: &View) -> Result<()> {
    transfer(call, dst, src, Action::moving([dst, src]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tuning::Profile;

    fn launch(profile: Profile, shape: &[i64], out: &[i64], src: &[i64], aligned: bool) -> Launch {
        let views = [out, src].map(|strides| View::example(DType::F32, 0, shape, strides));
        let space = Space::by_rows(&[&views[0], &views[1]], DType::U32, shape[0]);
        choose(&Tuning::example(profile), &COPY, &space, Action::moving(&views), aligned)
    }

    #[test]
    fn a_gpu_keeps_its_vectors_on_ragged_rows_and_drops_them_on_columns() {
        let ragged = launch(Profile::Gpu, &[1000, 625], &[1875, 1], &[625, 1], false);
        assert_eq!((ragged.variant.lanes, ragged.grid.pieces, ragged.grid.tiles), (4, 157, 40 * 1000));
        assert_eq!(launch(Profile::Gpu, &[1000, 625], &[1, 1000], &[1, 1000], true).variant.lanes, 1);
    }

    #[test]
    fn a_cpu_streams_only_what_outgrows_its_cache() {
        let streaming = |rows| launch(Profile::Cpu, &[rows, 1000], &[1000, 1], &[1000, 1], true).walk.streaming;
        assert_eq!([100, 100_000].map(streaming), [0, 1]);
    }
}
