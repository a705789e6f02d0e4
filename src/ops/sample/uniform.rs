//! Draws without weights.

use super::window::drawing;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::sample::{DrawPermuted, DrawShuffled, DrawUniform, Draws, MOST_SHUFFLED, UNIFORM};
use crate::runtime::Access::Write;
use crate::runtime::context::Context;

pub fn draw(context: &Context, n: i64, out: &View, replace: bool, draws: Draws) -> Result<()> {
    context.run("choice", [(out, Write)], |call, [out]| {
        let variant = call.tuning.only(&UNIFORM);
        let drawing = drawing(call.tuning, out, n, draws, variant.columns(), 4);
        match n {
            _ if replace => call.launch(&variant, drawing.grid.tiles, &DrawUniform { drawing }),
            ..=MOST_SHUFFLED => call.launch(&variant, drawing.grid.tiles, &DrawShuffled { drawing }),
            _ => call.launch(&variant, drawing.grid.tiles, &DrawPermuted { drawing }),
        }
    })
}
