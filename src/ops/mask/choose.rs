//! `where` and `assign_where`.

use super::stretch_mask;
use crate::context::Context;
use crate::error::Result;
use crate::placement::Access::{ReadInStep, Write};
use crate::program::{Program, sources};
use crate::space::Space;
use crate::view::View;
use crate::walk::{Action, WALKING, transfer_sources};

pub static BY_ROW: Program =
    Program { name: "where_rows", source: transfer_sources!("mask/where"), modes: &["BY_ROW"], ..WALKING };

pub static BY_ELEMENT: Program = Program {
    name: "where_elements",
    source: sources!(
        "shared/grid",
        "shared/lanes",
        "shared/group",
        "shared/fault",
        "mask/blend",
        "shared/walk",
        "mask/where"
    ),
    modes: &["BY_ELEMENT"],
    ..WALKING
};

pub fn select_where(context: &Context, cond: &View, a: &View, b: &View, out: &View) -> Result<()> {
    a.expect_type_of(out)?;
    b.expect_type_of(out)?;
    let cond = stretch_mask(cond, &out.shape)?;
    let (a, b) = (a.broadcast_to(&out.shape)?, b.broadcast_to(&out.shape)?);
    if out.is_empty() {
        return Ok(());
    }
    let arrays = [(out, Write), (&cond, ReadInStep), (&a, ReadInStep), (&b, ReadInStep)];
    context.run("where", arrays, |call, [out, cond, a, b]| {
        let action = Action::moving([out, a, b]);
        let space = Space::elementwise(&[out, cond, a, b], action.dtype);
        let program = if space.column.strides[1] == 0 { &BY_ROW } else { &BY_ELEMENT };
        let [out, cond, a, b] = [0, 1, 2, 3].map(|view| space.operand(view));
        call.walk(program, &space, &[out], action, &[&out, &cond, &a, &b])
    })
}

/// The kernel leaves a row alone when it is asked to copy it onto itself.
pub fn assign_where(context: &Context, dst: &View, cond: &View, src: &View) -> Result<()> {
    select_where(context, cond, src, dst, dst)
}
