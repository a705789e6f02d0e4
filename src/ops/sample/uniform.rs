//! Draws without weights.

use super::Draws;
use crate::context::Context;
use crate::error::Result;
use crate::grid::Grid;
use crate::placement::Access::Write;
use crate::program::{PLAIN, Program, Vectors, sources};
use crate::space::Space;
use crate::view::View;

pub static UNIFORM: Program = Program {
    name: "uniform",
    source: sources!("shared/grid", "shared/lanes", "shared/group", "shared/fault", "sample/philox", "sample/uniform"),
    vectors: Vectors::Fixed,
    cpu_strip: 4,
    ..PLAIN
};

/// Part of the streams' definition: up to this many items are shuffled outright.
const MOST_SHUFFLED: i64 = 16;

pub fn draw(context: &Context, n: i64, out: &View, replace: bool, draws: Draws) -> Result<()> {
    let kernel = match n {
        _ if replace => "draw_uniform",
        ..=MOST_SHUFFLED => "draw_shuffled",
        _ => "draw_permuted",
    };
    context.run("choice", [(out, Write)], |call, [out]| {
        let (variant, space) = (UNIFORM.only(call.tuning), Space::batched(&[out]));
        let grid = Grid::of_pieces(call.tuning, &space, variant.columns(), 4);
        call.launch(variant, kernel, grid.tiles, &[&grid, &draws, &n, &space.operand(0), &out.dtype.size()])
    })
}
