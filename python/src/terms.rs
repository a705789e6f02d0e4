//! What the reductions of spans and of groups take alike.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rowcl::{ArrayMut, DType, Family, Shape};

use crate::arguments::{Pending, literal_type};
use crate::call::{Call, Role, is_literal};
use crate::error::Result;
use crate::foreign::{Object, foreign};
use crate::operand::{Operand, Target};
use crate::parameters::Named;

/// What goes with x: its weights, its scores, or a gradient. Lists take the type that x is worked in.
pub fn beside_x<'py>(call: &mut Call<'py>, given: Pending<'_, 'py>, x: &Operand<'py>) -> Result<Operand<'py>> {
    if is_literal(given.value) && x.dtype().family() == Family::Float {
        given.meeting(call, &literal_type(x.dtype()).into())
    } else {
        given.read(call)
    }
}

/// Weights or scores.
#[inline]
pub fn factors<'py>(
    call: &mut Call<'py>,
    given: Option<Pending<'_, 'py>>,
    x: &Operand<'py>,
) -> Result<Option<Operand<'py>>> {
    given.map(|given| beside_x(call, given, x)).transpose()
}

/// `empty` as one element of `out`.
#[inline]
pub fn element<'py>(
    call: &mut Call<'py>,
    empty: Option<&Object<'py>>,
    out: &Operand<'py>,
) -> Result<Option<Operand<'py>>> {
    let Some(empty) = empty.filter(|_| out.dtype().family() != Family::Opaque) else { return Ok(None) };
    let element = foreign(call.py, "as_element")?.call1((empty, out.own_type().to_numpy(call.py)?))?;
    call.operand("empty", &element, Role::Constant).map(Some)
}

/// A tuple of two arrays. The stubs take their annotation from this name.
pub type Pair<'py> = Object<'py>;

pub fn pair<'py>(first: Object<'py>, second: Option<&Target<'py>>) -> Result<Object<'py>> {
    let Some(second) = second else { return Ok(first) };
    Ok(PyTuple::new(first.py(), [&first, &second.object])?.into_any())
}

/// Has `run` write a reduction to `out`, and with `return_index`, its winners to a new array.
#[inline]
pub fn write_with_winners<'py>(
    call: &mut Call<'py>,
    out: Target<'py>,
    return_index: bool,
    run: impl FnOnce(&rowcl::Context, &mut ArrayMut, Option<&mut ArrayMut>) -> rowcl::Result<()> + Send,
) -> Result<Object<'py>> {
    let winners = return_index.then(|| call.new_array(&out.shape(), &DType::I64.into())).transpose()?;
    let mut positions = winners.as_ref().map(Target::output);
    pair(call.write(out, |core, out| run(core, out, positions.as_mut()))?, winners.as_ref())
}

/// The one gradient that PyTorch asks for, in the type of its own argument.
#[derive(Clone, Copy, PartialEq)]
pub enum Only {
    X,
    Factors,
}

impl Named for Only {
    const NAMES: &[(&str, Self)] = &[("x", Self::X), ("factors", Self::Factors)];
}

/// Has `run` write the gradients of `x` and of its `factors`, if there are any, to new arrays. `factor_output`
/// describes the latter.
pub fn write_gradients<'py>(
    call: &mut Call<'py>,
    x: &Operand<'py>,
    factors: Option<&Operand<'py>>,
    only: Option<Only>,
    factor_output: impl FnOnce() -> rowcl::Result<(Shape, DType)>,
    run: impl FnOnce(&rowcl::Context, Option<&mut ArrayMut>, Option<&mut ArrayMut>) -> rowcl::Result<()> + Send,
) -> Result<Object<'py>> {
    let of_x = (only != Some(Only::Factors)).then(|| call.new_array(&x.shape(), &x.own_type())).transpose()?;
    let of_factors = factors.filter(|_| only != Some(Only::X)).map(|factors| {
        let (shape, dtype) = factor_output()?;
        let has_own_type = only.is_some() || dtype == factors.dtype();
        call.new_array(&shape, &if has_own_type { factors.own_type() } else { x.type_like(dtype) })
    });
    let gradients = [of_x, of_factors.transpose()?];
    let [mut x_grad, mut factor_grad] = gradients.each_ref().map(|each| each.as_ref().map(Target::output));
    call.run(|core| run(core, x_grad.as_mut(), factor_grad.as_mut()))?;
    let mut written = gradients.iter().flatten();
    pair(written.next().expect("a gradient").object.clone(), written.next())
}
