//! What the reductions of spans and of groups take alike.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rowcl::array::types::literal_type;
use rowcl::array::view::{Dims, Storage};
use rowcl::backend::span::HostSpan;
use rowcl::error::error;
use rowcl::kernel::shared::Op;
use rowcl::ops::span::gradients::Gradients;

use crate::call::{Call, Target, is_literal};
use crate::error::Result;
use crate::masks::common_type;
use crate::ndarray::foreign;
use crate::operand::Operand;
use crate::parameters::{Given, Object, one_of, unsigned};

pub fn freedom(ddof: Given) -> Result<u32> {
    let ddof = unsigned("ddof", ddof)?;
    Ok(ddof.try_into().map_err(|_| error!(Value, "ddof is {ddof}; it must be from 0 to 2^32 - 1"))?)
}

/// What goes with x: its weights, its scores, or a gradient. Lists take the type that x is worked in.
pub fn beside_x<'py>(
    call: &mut Call<'py>,
    name: &'static str,
    value: &Object<'py>,
    x: &Operand<'py>,
) -> Result<Operand<'py>> {
    if is_literal(value) && x.dtype.is_float() {
        call.source(name, value, &literal_type(Op::Sum, x.dtype).into())
    } else {
        call.data(name, value)
    }
}

pub fn factors<'py>(
    call: &mut Call<'py>,
    name: &'static str,
    value: Given<'_, 'py>,
    x: &Operand<'py>,
) -> Result<Option<Operand<'py>>> {
    value.map(|value| beside_x(call, name, value, x)).transpose()
}

/// The bits of one element of `out`.
pub fn element<'py>(call: &mut Call<'py>, empty: Given<'_, 'py>, out: &Operand<'py>) -> Result<Option<u64>> {
    let Some(empty) = empty.filter(|_| out.dtype.size() <= 16) else { return Ok(None) };
    let element = foreign(call.py, "as_element")?.call1((empty, out.own_type().to_numpy(call.py)?))?;
    let (element, mut bits) = (call.data("empty", &element)?, [0u64; 2]);
    if let Storage::Host(span) = element.storage {
        HostSpan::of_mut(&mut bits).part(0, span.len()).copy_from(span);
    }
    // Only a complex number has a second word, and the core takes only zero for those.
    Ok(Some(bits[0] | bits[1]))
}

pub fn pair<'py>(first: Object<'py>, second: Option<Target<'py>>) -> Result<Object<'py>> {
    let Some(second) = second else { return Ok(first) };
    Ok(PyTuple::new(first.py(), [first, second.object])?.into_any())
}

/// Room for the gradients of x and of its factors.
pub struct Wanted<'py>([Option<Target<'py>>; 2]);

impl<'py> Wanted<'py> {
    /// The factors' has a type that holds both theirs and x's. But with `only`, "x" or "factors", there is
    /// just that one, in its own type.
    pub fn new(
        call: &mut Call<'py>,
        x: &Operand<'py>,
        factors: Option<(&Operand<'py>, Dims)>,
        only: Given<'_, 'py>,
    ) -> Result<Self> {
        let of_x = only.map(|only| one_of("_only", Some(only), &[("x", true), ("factors", false)])).transpose()?;
        let first = (of_x != Some(false)).then(|| call.new_array(&x.shape, &x.own_type())).transpose()?;
        let Some((factors, shape)) = factors.filter(|_| of_x != Some(true)) else { return Ok(Self([first, None])) };
        let real = x.type_like(x.dtype.part());
        let of = match (of_x, factors.dtype.is_float()) {
            (Some(_), _) => factors.own_type(),
            (None, true) => common_type(call.py, real, factors.own_type())?,
            (None, false) => real,
        };
        Ok(Self([first, Some(call.new_array(&shape, &of)?)]))
    }

    pub fn gradients(&self) -> Gradients<'_> {
        let [x, factors] = self.0.each_ref().map(|each| each.as_ref().map(|each| &each.view));
        Gradients { x, factors }
    }

    pub fn into_result(self) -> Result<Object<'py>> {
        let mut each = self.0.into_iter().flatten();
        pair(each.next().expect("a gradient").object, each.next())
    }
}
