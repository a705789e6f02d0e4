//! `choice`.

use super::window::window;
use super::{uniform, weighted};
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::sample::Draws;
use crate::runtime::context::Context;

pub fn choice(context: &Context, n: i64, p: Option<&View>, out: &View, replace: bool, draws: Draws) -> Result<()> {
    let matrix = window(out, n, replace, draws)?;
    match p {
        None => uniform::draw(context, n, &matrix, replace, draws),
        Some(p) => weighted::draw(context, n, p, &matrix, replace, draws),
    }
}
