//! `choice`.

use super::window::{Seeded, window};
use super::{uniform, weighted};
use crate::array::view::View;
use crate::error::Result;
use crate::runtime::context::Context;

pub fn choice(context: &Context, n: i64, p: Option<&View>, out: &View, replace: bool, draws: Seeded) -> Result<()> {
    let matrix = window(out, n, replace, draws.0)?;
    match p {
        None => uniform::draw(context, n, &matrix, replace, draws),
        Some(p) => weighted::draw(context, n, p, &matrix, replace, draws),
    }
}
