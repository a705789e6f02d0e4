//! Launches of the kernels built on walk.cl, and the plainest of them: a strided copy.

use super::call::Call;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::declare::ParameterBlock;
use crate::kernel::primitive::{COPY, CopyDense, CopyRows, DENSE_COPY, WORD_COPY};
use crate::kernel::program::Program;
use crate::kernel::shared::Walk;
use crate::layout::dense::Tight;
use crate::layout::path::Path;
use crate::layout::space::Space;
use crate::layout::walk::{Effect, choose};

/// Launches a walk over `space`, whose first view is the output. `block` makes the kernel's
/// parameters around the walk's own.
#[inline(always)]
pub fn walk<'a, Block: ParameterBlock>(
    call: &Call<'a>,
    program: &'static Program,
    space: &Space,
    effect: Effect,
    block: impl FnOnce(Walk<'a>) -> Block,
) -> Result<()> {
    if space.count() == 0 {
        return Ok(());
    }
    let (variant, grid, pace) = choose(call.tuning, program, space, effect);
    call.launch(&variant, grid.tiles, &block(Walk { grid, pace, action: effect.action, gate: call.gate() }))
}

/// Launches a kernel built on dense.cl.
pub fn dense(call: &Call, programs: [&'static Program; 2], tight: Tight, block: &dyn ParameterBlock) -> Result<()> {
    call.take(Path::DenseRows);
    let variant = tight.variant(call.tuning, programs);
    call.launch_groups(&variant, tight.groups(call.group_size(&variant)?), block)
}

/// `dst op= alpha * src`, for views of one shape on the device.
pub fn transfer(call: &Call, dst: &View, src: &View, effect: Effect) -> Result<()> {
    let space = Space::elementwise(&[dst, src], effect.dtype);
    if let Some((tight, [out, src])) = Tight::of(call.tuning, &space, effect.dtype, [0, 1]) {
        return dense(
            call,
            [&DENSE_COPY, &WORD_COPY],
            tight,
            &CopyDense { pieces: tight.pieces, gate: call.gate(), out, src },
        );
    }
    walk(call, &COPY, &space, effect, |walk| CopyRows { walk, out: space.operand(0), src: space.operand(1) })
}

pub fn copy(call: &Call, dst: &View, src: &View) -> Result<()> {
    transfer(call, dst, src, Effect::moving([dst, src]))
}
