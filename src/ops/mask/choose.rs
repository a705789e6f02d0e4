//! `where` and `assign_where`.

use crate::array::overlap::coincide;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::mask::{
    DENSE_WHERE, DENSE_WHERE_ROWS, WHERE_ELEMENTS, WHERE_ROWS, WORD_WHERE_ROWS, Where, WhereDenseElements,
    WhereDenseRows,
};
use crate::layout::dense::Tight;
use crate::layout::path::Path;
use crate::layout::space::Space;
use crate::layout::walk::Effect;
use crate::runtime::Access::{ReadInStep, Write};
use crate::runtime::context::Context;
use crate::runtime::walk;

/// Checks a mask and stretches it to `shape`.
pub fn stretch_mask<'a>(mask: &View<'a>, shape: &[i64]) -> Result<View<'a>> {
    mask.as_mask()?.broadcast_to(shape).map_err(|error| {
        if mask.rank() == 1 && shape.len() > 1 && mask.shape[0] == shape[0] {
            let ones = ", 1".repeat(shape.len() - 1);
            return error.before(format_args!("; a mask of rows has shape ({}{ones})", shape[0]));
        }
        error
    })
}

pub fn select_where(context: &Context, cond: &View, a: &View, b: &View, out: &View) -> Result<()> {
    let cond = stretch_mask(cond, &out.shape)?;
    let out = &*out.as_room_for_values_of(&[a, b]);
    let a = a.as_source_of(out)?.broadcast_to(&out.shape)?;
    let b = b.as_source_of(out)?.broadcast_to(&out.shape)?;
    if out.is_empty() {
        return Ok(());
    }
    let arrays = [(out, Write), (&cond, ReadInStep), (&a, ReadInStep), (&b, ReadInStep)];
    context.run("where", arrays, |call, [out, cond, a, b]| {
        let effect = Effect::moving([out, a, b]);
        let space = Space::elementwise(&[out, cond, a, b], effect.dtype);
        if let Some((tight, [to, first, second])) = Tight::of(call.tuning, &space, effect.dtype, [0, 2, 3]) {
            let flags = space.operand(1);
            let pieces = tight.pieces;
            // In place, the rows that stay must not be touched.
            let by_rows = (flags.layout.column, flags.layout.row) == (0, 1) && !coincide(out, a) && !coincide(out, b);
            let ascend = space.row.strides[2] >= 0 && space.column.strides[2] >= 0;
            if by_rows && ascend && (first.gap, first.step) == (second.gap, second.step) {
                let cond = flags.data;
                let cond_offset = flags.layout.offset;
                let block = WhereDenseRows { pieces, out: to, cond, cond_offset, a: first, b: second };
                return walk::dense(call, [&DENSE_WHERE_ROWS, &WORD_WHERE_ROWS], tight, &block);
            }
            if let (1, true, Some(cond)) = (space.row.extent, tight.has_vectors(), tight.rows(&space, 1, 1)) {
                let block = WhereDenseElements { pieces, out: to, cond, a: first, b: second };
                call.take(Path::DenseRows);
                let pairs = pieces.count.div_ceil(2).into();
                return call.launch(&tight.variant(call.tuning, [&DENSE_WHERE; 2]), pairs, &block);
            }
        }
        let program = if space.column.strides[1] == 0 { &WHERE_ROWS } else { &WHERE_ELEMENTS };
        walk::walk(call, program, &space, effect, |walk| Where {
            walk,
            out: space.operand(0),
            cond: space.operand(1),
            a: space.operand(2),
            b: space.operand(3),
        })
    })
}

/// The kernel leaves a row alone when it is asked to copy it onto itself.
pub fn assign_where(context: &Context, dst: &View, cond: &View, src: &View) -> Result<()> {
    select_where(context, cond, src, dst, dst)
}
