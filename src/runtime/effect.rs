//! What a walk does between two arrays, given their types.

use super::call::Call;
use crate::array::types::Work;
use crate::array::view::View;
use crate::error::Result;
use crate::kernel::dtype::{DType, STORED_KIND};
use crate::kernel::reductions::Op;
use crate::kernel::shared::Action;
use crate::layout::walk::Effect;

/// `dst op= alpha * src`.
#[derive(Clone, Copy)]
pub struct Scaled {
    pub op: Op,
    pub alpha: f64,
}

impl Scaled {
    pub const COPY: Self = Self { op: Op::Copy, alpha: 1.0 };
    pub const ADD: Self = Self { op: Op::Add, alpha: 1.0 };

    pub fn is_plain_copy(self) -> bool {
        self.op == Op::Copy && self.alpha == 1.0
    }

    /// For a kernel that computes. Fails if the device cannot.
    pub fn arithmetic(self, call: &Call, dst: &View, src: &View) -> Result<Effect> {
        let work = Work::of(self.op, [dst.dtype, src.dtype]);
        call.expect_work(work, &[src, dst])?;
        let action =
            Action { op: work.op(self.op), alpha: work.bits(self.alpha), from: src.stored(), to: dst.stored() };
        Ok(Effect { dtype: work.dtype, action })
    }

    /// When each element of `dst` has one term, which is its own mean.
    #[inline(always)]
    pub fn effect(self, call: &Call, dst: &View, src: &View) -> Result<Effect> {
        if self.is_plain_copy() && dst.has_type_of(src) {
            return Ok(Effect::moving([dst, src]));
        }
        if self.is_plain_copy() && dst.dtype == src.dtype {
            // As unsigned integers they change their byte order, and nothing else.
            let [from, to] = [src, dst].map(|view| view.stored() & !STORED_KIND);
            return Ok(Effect { dtype: DType::I64, action: Action { op: Op::Copy, alpha: 1, from, to } });
        }
        Self { op: if self.op == Op::Mean { Op::Copy } else { self.op }, ..self }.arithmetic(call, dst, src)
    }
}
