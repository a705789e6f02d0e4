//! Sampling. A draw is a pure function of seed, stream, row and position.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyInt, PyRange};
use rowcl::array::view::{Dims, View, checked_count, dims};
use rowcl::error::error;
use rowcl::kernel::dtype::DType;
use rowcl::kernel::rows::Negative;
use rowcl::kernel::sample::Draws;
use rowcl::ops::results;
use rowcl::ops::rows::gather::{copy_rows, gather_rows};
use rowcl::ops::sample::window::expect_enough;
use rowcl::ops::sample::{choice as sample, in_spans, weighted};
use rowcl::ops::scaled::Scaled;

use crate::call::{Call, Kind, call, is_sequence};
use crate::context::{Context, pickled};
use crate::error::Result;
use crate::ndarray::{self, foreign};
use crate::operand::Operand;
use crate::parameters::{Given, Object, extent, flag, several, unsigned};
use crate::plan::{Origin, call_on};

/// Seed, stream, start and first row. This takes a draw from a `Generator`, so it comes last.
pub fn window([seed, stream, start, first_row]: [Given; 4]) -> Result<Draws> {
    let (stream, start, first_row) =
        (unsigned("stream", stream)?, unsigned("start", start)?, unsigned("first_row", first_row)?);
    let seed = match seed.map(|seed| (seed, seed.extract::<u64>())) {
        None => getrandom::u64().map_err(|cause| error!(Runtime, "the system has no entropy: {cause}"))?,
        Some((_, Ok(seed))) => seed,
        Some((seed, Err(_))) => unsigned("seed", Some(&foreign(seed.py(), "as_seed")?.call1((seed,))?))?,
    };
    Ok(Draws { seed, stream, first_row, start })
}

/// Whether it is a list or an array with axes. A tensor of one element passes for an integer too.
pub fn has_axes(value: &Object) -> bool {
    !value.is_instance_of::<PyInt>()
        && (is_sequence(value)
            || value.is_instance_of::<PyRange>()
            || value.getattr("ndim").and_then(|rank| rank.gt(0)).unwrap_or(false))
}

/// The shape of one row's draws.
fn shape_of(size: Given) -> Result<Dims> {
    match size {
        None => Ok(Dims::new()),
        Some(size) if has_axes(size) => several("size", size, extent),
        Some(size) => Ok(dims(&[extent("size", size)?])),
    }
}

/// What is drawn from: a count, or an array's rows.
struct Population<'a, 'py> {
    count: i64,
    rows: Option<(&'a Object<'py>, Operand<'py>)>,
}

impl<'a, 'py> Population<'a, 'py> {
    fn of(call: &mut Call<'py>, n: &'a Object<'py>) -> Result<Self> {
        if !has_axes(n) {
            return Ok(Self { count: extent("n", n)?, rows: None });
        }
        let rows = call.data("n", n)?;
        Ok(Self { count: rows.shape[0], rows: Some((n, rows)) })
    }

    /// Has `draw` fill (size,) or (rows, size), and gives those draws in `shape`, or the rows at them.
    fn deliver(
        self,
        call: &mut Call<'py>,
        (rows, shape): (Option<i64>, Dims),
        out: Given<'_, 'py>,
        draw: impl FnOnce(&Call<'py>, &View) -> Result<()>,
    ) -> Result<Object<'py>> {
        let flat: Dims = rows.into_iter().chain([checked_count("size", &shape)?]).collect();
        let whole: Dims = rows.into_iter().chain(shape).collect();
        let is_direct = self.rows.is_none() && flat == whole;
        let draws = call.result(out.filter(|_| is_direct), || Ok((whole, DType::I64.into())))?;
        draws.expect_shape(&whole)?;
        draw(call, &draws.reshaped(&flat).expect("a dense array, or one of that shape"))?;
        let result = match (self.rows, out.filter(|_| !is_direct)) {
            (Some((value, table)), _) => {
                let out = call.result(out, || Ok((results::of_gather(&table, &draws, 0)?, table.own_type())))?;
                let table = call.beside("n", value, table, &out)?;
                call.run(|core| gather_rows(core, [&table, &draws, &out], 0, Scaled::COPY, Negative::Error))
                    .map(|()| out)?
            }
            (None, Some(out)) => {
                let out = call.target("out", out)?;
                out.expect_shape(&whole)?;
                call.run(|core| copy_rows(core, &out, &draws, Scaled::COPY)).map(|()| out)?
            }
            (None, None) => draws,
        };
        let is_scalar = out.is_none() && call.kind == Kind::NumPy && result.rank() == 0;
        Ok(if is_scalar { result.object.get_item(())? } else { result.object })
    }
}

fn weights<'py>(call: &mut Call<'py>, p: Given<'_, 'py>) -> Result<Option<Operand<'py>>> {
    p.map(|p| call.constant("p", p)).transpose()
}

fn row_count(rows: Given) -> Result<Option<i64>> {
    rows.map(|rows| extent("rows", rows)).transpose()
}

/// Draws `size` integers from [0, n), the same on every device and in every release.
///
/// If `n` is an array, the result is its rows at those positions.
///
/// `p` holds weights in any scale, (n,) or (rows, n). The result is int64, or `out`'s int32, of
/// shape (size,), or (rows, size) with `rows` or a batch of weights. It is the window from position
/// `start` and row `first_row` of one endless table, so parts can be drawn apart.
/// `size` may be a shape, which the draws fill in row-major order, or None for a single one.
/// `seed=None` takes entropy from the system, and a NumPy `Generator` is drawn from once.
#[pyfunction]
#[pyo3(signature = (n, size=None, replace=None, p=None, *, seed=None, stream=None, start=None, rows=None, first_row=None, out=None, ctx=None))]
#[pyo3(
    text_signature = "(n, size=None, replace=True, p=None, *, seed=None, stream=0, start=0, rows=None, first_row=0, out=None, ctx=None)"
)]
pub fn choice<'py>(
    n: &Object<'py>,
    size: Given<'_, 'py>,
    replace: Given<'_, 'py>,
    p: Given<'_, 'py>,
    seed: Given<'_, 'py>,
    stream: Given<'_, 'py>,
    start: Given<'_, 'py>,
    rows: Given<'_, 'py>,
    first_row: Given<'_, 'py>,
    out: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(n.py(), "choice", ctx, &[Some(n).filter(|n| has_axes(n)), p, out], |call| {
        let (population, shape, replace, p) =
            (Population::of(call, n)?, shape_of(size)?, flag(replace, true)?, weights(call, p)?);
        let (n, rows) =
            (population.count, row_count(rows)?.or(p.as_ref().filter(|p| p.rank() == 2).map(|p| p.shape[0])));
        if !replace {
            expect_enough(n, 0, checked_count("size", &shape)?)?;
        }
        population.deliver(call, (rows, shape), out, |call, out| {
            let draws = window([seed, stream, start, first_row])?;
            call.run(|core| sample::choice(core, n, p.as_deref(), out, replace, draws))
        })
    })
}

/// `count` entries from position `start` of a permutation of [0, n); by default, the rest.
///
/// Time and memory follow `count`, not `n`. The other parameters are as in `choice`.
#[pyfunction]
#[pyo3(signature = (n, *, seed=None, stream=None, start=None, count=None, rows=None, first_row=None, out=None, ctx=None))]
#[pyo3(text_signature = "(n, *, seed=None, stream=0, start=0, count=None, rows=None, first_row=0, out=None, ctx=None)")]
pub fn permutation<'py>(
    n: &Object<'py>,
    seed: Given<'_, 'py>,
    stream: Given<'_, 'py>,
    start: Given<'_, 'py>,
    count: Given<'_, 'py>,
    rows: Given<'_, 'py>,
    first_row: Given<'_, 'py>,
    out: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(n.py(), "permutation", ctx, &[Some(n).filter(|n| has_axes(n)), out], |call| {
        let population = Population::of(call, n)?;
        let (n, rest) = (population.count, (population.count as u64).saturating_sub(unsigned("start", start)?));
        let count = count.map_or(Ok(rest as i64), |count| extent("count", count))?;
        population.deliver(call, (row_count(rows)?, dims(&[count])), out, |call, out| {
            let draws = window([seed, stream, start, first_row])?;
            call.run(|core| sample::choice(core, n, None, out, false, draws))
        })
    })
}

/// Draws `size` positions inside each span, as (spans, size). `p` has a weight a position.
///
/// Row i is `starts[i]` plus row i of `choice` on that span, and -1 where the span or its positive
/// weights run out.
#[pyfunction]
#[pyo3(signature = (starts, ends, size, replace=None, p=None, *, seed=None, stream=None, first_row=None, out=None, ctx=None))]
#[pyo3(
    text_signature = "(starts, ends, size, replace=True, p=None, *, seed=None, stream=0, first_row=0, out=None, ctx=None)"
)]
pub fn span_choice<'py>(
    starts: &Object<'py>,
    ends: &Object<'py>,
    size: &Object<'py>,
    replace: Given<'_, 'py>,
    p: Given<'_, 'py>,
    seed: Given<'_, 'py>,
    stream: Given<'_, 'py>,
    first_row: Given<'_, 'py>,
    out: Given<'_, 'py>,
    ctx: Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(starts.py(), "span_choice", ctx, &[Some(starts), Some(ends), p, out], |call| {
        let (starts, ends, p) = (call.indexes("starts", starts)?, call.indexes("ends", ends)?, weights(call, p)?);
        let (shape, replace) = (dims(&[starts.count(), extent("size", size)?]), flag(replace, true)?);
        let out = call.result(out, || Ok((shape, DType::I64.into())))?;
        out.expect_shape(&shape)?;
        let draws = window([seed, stream, None, first_row])?;
        call.run(|core| in_spans::span_choice(core, [&starts, &ends], p.as_deref(), &out, replace, draws))
            .map(|()| out.object)
    })
}

/// Weights that are checked, copied and summed once, for many draws with replacement.
#[pyclass(frozen, weakref, module = "rowcl")]
pub struct Sampler {
    #[pyo3(get)]
    ctx: Py<Context>,
    sampler: weighted::Sampler,
    origin: Origin,
}

#[pymethods]
impl Sampler {
    #[new]
    #[pyo3(signature = (p, *, ctx=None))]
    fn new<'py>(p: &Object<'py>, ctx: Given<'_, 'py>) -> PyResult<Self> {
        call(p.py(), "Sampler", ctx, &[Some(p)], |call| {
            let p = call.constant("p", p)?;
            let sampler = call.run(|core| weighted::Sampler::new(core, &p))?;
            Ok(Self { ctx: call.context.clone().unbind(), sampler, origin: Origin::of(call) })
        })
    }

    /// The draws of `choice` with these weights, in the kind of array that they came in.
    #[pyo3(signature = (size=None, *, seed=None, stream=None, start=None, first_row=None, out=None, ctx=None))]
    #[pyo3(text_signature = "($self, size=None, *, seed=None, stream=0, start=0, first_row=0, out=None, ctx=None)")]
    fn draw<'py>(
        &self,
        py: Python<'py>,
        size: Given<'_, 'py>,
        seed: Given<'_, 'py>,
        stream: Given<'_, 'py>,
        start: Given<'_, 'py>,
        first_row: Given<'_, 'py>,
        out: Given<'_, 'py>,
        ctx: Given<'_, 'py>,
    ) -> PyResult<Object<'py>> {
        call_on(self.ctx.bind(py), "Sampler.draw", ctx, &[out], |call| {
            let weighted::Sampler { shape, batched, .. } = self.sampler;
            self.origin.lead(call);
            let population = Population { count: shape[1], rows: None };
            population.deliver(call, (batched.then_some(shape[0]), shape_of(size)?), out, |call, out| {
                let draws = window([seed, stream, start, first_row])?;
                call.run(|_| self.sampler.draw(out, draws))
            })
        })
    }

    #[setter(_kind)]
    fn set_kind(&self, kind: &Object) -> Result<()> {
        self.origin.set_kind(kind)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        let weighted::Sampler { shape, batched, dtype, .. } = self.sampler;
        let p = ndarray::allocate(py, &shape[usize::from(!batched)..], &dtype.into())?;
        crate::call::detached(py, || self.sampler.copy_weights(&p.broadcast_to(&shape)?))?;
        pickled("Sampler", self.origin.kind_name(), &[("p", p.owner)].into_py_dict(py)?)
    }

    fn __copy__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __deepcopy__(this: Py<Self>, _memo: &Object) -> Py<Self> {
        this
    }
}
