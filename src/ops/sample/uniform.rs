//! Draws without weights.

use super::window::{Seeded, drawing};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::sample::{DrawPermuted, DrawShuffled, DrawUniform, Draws, MOST_SHUFFLED, UNIFORM};
use crate::runtime::Access::{Read, Write};
use crate::runtime::context::Context;

pub fn draw(context: &Context, n: i64, out: &View, replace: bool, (draws, added): Seeded) -> Result<()> {
    context.run("choice", [(out, Write), (added, Read)], |call, [out, added]| {
        let draws = Draws { added: added.as_list(), ..draws };
        let variant = call.tuning.only(&UNIFORM);
        let drawing = drawing(call.tuning, out, n, draws, variant.columns(), 4);
        match n {
            _ if replace => call.launch(&variant, drawing.grid.tiles, &DrawUniform { drawing }),
            ..=MOST_SHUFFLED => call.launch(&variant, drawing.grid.tiles, &DrawShuffled { drawing }),
            _ => call.launch(&variant, drawing.grid.tiles, &DrawPermuted { drawing }),
        }
    })
}
