//! Sampling. A draw is a pure function of seed, stream, row and position.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyInt, PyRange};
use rowcl::{Array, Choice, CopyRows, DType, GatherRows, Operation, Permutation, SamplerDraw, Seed, SpanChoice};
use rowcl_python_macros::{methods, operation};

use crate::arguments::{Argument, Constant, Indexes, Pending, given};
use crate::call::{Call, Survey, call_on, is_sequence};
use crate::classes::{Context, Kind, Origin};
use crate::error::{Result, about};
use crate::foreign::{Object, foreign, pickled};
use crate::operand::{Operand, Type, array_of, expect_shape};
use crate::parameters::{Named, extent, several, unsigned};

/// This takes a draw from a `Generator`, so it comes after all that a call could fail on first.
pub fn seed_of(seed: Option<&Object>) -> Result<Seed> {
    let Some(seed) = seed else { return Ok(Seed::random()?) };
    let number = seed.extract().or_else(|_| unsigned("seed", &foreign(seed.py(), "as_seed")?.call1((seed,))?))?;
    Ok(Seed::new(number))
}

/// Whether it is a list or an array with axes. A tensor of one element passes for an integer too.
pub fn has_axes(value: &Object) -> bool {
    !value.is_instance_of::<PyInt>()
        && (is_sequence(value)
            || value.is_instance_of::<PyRange>()
            || value.getattr("ndim").and_then(|rank| rank.gt(0)).unwrap_or(false))
}

/// The shape of one row's draws, and their number.
struct Size {
    shape: Vec<usize>,
    count: usize,
}

impl Size {
    fn single() -> Self {
        Self { shape: Vec::new(), count: 1 }
    }
}

impl<'py> Argument<'_, 'py> for Size {
    fn extract(_: &mut Call<'py>, name: &'static str, value: &Object<'py>) -> Result<Self> {
        let shape = if has_axes(value) { several(name, value, extent)? } else { vec![extent(name, value)?] };
        let count = Array::outline(DType::I64, &shape).map_err(|error| about(name, error))?.len();
        Ok(Self { shape, count })
    }
}

/// What is drawn from: a count, or an array's rows.
struct Population<'a, 'py> {
    count: u64,
    rows: Option<(Pending<'a, 'py>, Operand<'py>)>,
}

impl<'a, 'py> Argument<'a, 'py> for Population<'a, 'py> {
    fn survey(survey: &mut Survey<'py>, value: &Object<'py>) -> Result<()> {
        if has_axes(value) { survey.note(value) } else { Ok(()) }
    }

    fn extract(call: &mut Call<'py>, name: &'static str, value: &'a Object<'py>) -> Result<Self> {
        if !has_axes(value) {
            return Ok(Self { count: extent(name, value)? as u64, rows: None });
        }
        let pending = Pending { name, value };
        let rows = pending.read(call)?;
        Ok(Self { count: rows.shape()[0] as u64, rows: Some((pending, rows)) })
    }
}

/// Runs the operation that `seeded` makes, whose output is `flat`: (size,) or (rows, size). Gives its draws with
/// the shape of `size` in place of that, or the `rows` at them.
fn deliver<'py, Draws: Operation + Sync>(
    call: &mut Call<'py>,
    rows: Option<(Pending<'_, 'py>, Operand<'py>)>,
    flat: &[usize],
    size: &Size,
    out: Option<&Object<'py>>,
    seeded: impl FnOnce() -> Result<Draws>,
) -> Result<Object<'py>> {
    let whole = [&flat[..flat.len() - 1], &size.shape].concat();
    Array::outline(DType::I64, &whole).map_err(|error| about("the result", error))?;
    let is_direct = rows.is_none() && flat == whole;
    let draws = call.result(out.filter(|_| is_direct), || Ok((&whole, DType::I64.into())))?;
    expect_shape(&draws, &whole)?;
    let operation = seeded()?;
    let mut output = draws.output();
    let flattened = &mut output.reshaped(flat).expect("a dense array, or one of that shape");
    call.run(|core| operation.run(core, flattened))?;
    let result = match (rows, out.filter(|_| !is_direct)) {
        (Some((pending, mut table)), _) => {
            let out = call.result_of(&GatherRows::new(table.array(), draws.array()), out, &table)?;
            pending.settle(call, &mut table, &out)?;
            let gather = GatherRows::new(table.array(), draws.array());
            call.write(out, |core, out| gather.run(core, out))?
        }
        (None, Some(out)) => {
            let out = call.target("out", out)?;
            expect_shape(&out, &whole)?;
            let copy = CopyRows::new(draws.array());
            call.write(out, |core, out| copy.run(core, out))?
        }
        (None, None) => draws.object.clone(),
    };
    // NumPy gives a single draw as a scalar.
    let may_be_single = out.is_none() && call.kind == Kind::NumPy && whole.is_empty();
    Ok(if may_be_single { result.get_item(())? } else { result })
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
#[operation(n, size = None, replace = True, p = None, *, seed = None, stream = 0, start = 0, rows = None, first_row = 0, out = None, _added_seed = None)]
pub fn choice<'py>(
    call: &mut Call,
    n: Population,
    size: Option<Size>,
    replace: bool,
    p: Option<Constant>,
    seed: Option<&Object>,
    stream: u64,
    start: u64,
    rows: Option<usize>,
    first_row: u64,
    out: Option<Pending>,
    _added_seed: Option<Constant>,
) -> Result<Object<'py>> {
    let size = size.unwrap_or_else(Size::single);
    let choice = Choice::new(n.count, size.count).replace(replace).weights(array_of(&p)).rows(rows);
    let choice = choice.added_seed(array_of(&_added_seed));
    deliver(call, n.rows, &choice.output()?.0, &size, given(out), || {
        Ok(choice.seed(seed_of(seed)?.stream(stream).start(start).first_row(first_row)))
    })
}

/// `count` entries from position `start` of a permutation of [0, n); by default, the rest.
///
/// Time and memory follow `count`, not `n`. The other parameters are as in `choice`.
#[operation(n, *, seed = None, stream = 0, start = 0, count = None, rows = None, first_row = 0, out = None)]
pub fn permutation<'py>(
    call: &mut Call,
    n: Population,
    seed: Option<&Object>,
    stream: u64,
    start: u64,
    count: Option<usize>,
    rows: Option<usize>,
    first_row: u64,
    out: Option<Pending>,
) -> Result<Object<'py>> {
    let permutation = Permutation::new(n.count).count(count).rows(rows);
    // The shape follows from the start, whatever the seed.
    let (flat, _) = permutation.seed(Seed::new(0).start(start)).output()?;
    let count = flat[flat.len() - 1];
    deliver(call, n.rows, &flat, &Size { shape: vec![count], count }, given(out), || {
        Ok(permutation.seed(seed_of(seed)?.stream(stream).start(start).first_row(first_row)))
    })
}

/// Draws `size` positions inside each span, as (spans, size). `p` has a weight a position.
///
/// Row i is `starts[i]` plus row i of `choice` on that span, and -1 where the span or its positive
/// weights run out.
#[operation(starts, ends, size, replace = True, p = None, *, seed = None, stream = 0, first_row = 0, out = None, _added_seed = None)]
pub fn span_choice<'py>(
    call: &mut Call,
    starts: Indexes,
    ends: Indexes,
    size: usize,
    replace: bool,
    p: Option<Constant>,
    seed: Option<&Object>,
    stream: u64,
    first_row: u64,
    out: Option<Pending>,
    _added_seed: Option<Constant>,
) -> Result<Object<'py>> {
    let choice = SpanChoice::new(starts.array(), ends.array(), size).replace(replace).weights(array_of(&p));
    let choice = choice.added_seed(array_of(&_added_seed));
    let out = call.result_of(&choice, given(out), &starts)?;
    let choice = choice.seed(seed_of(seed)?.stream(stream).first_row(first_row));
    call.write(out, |core, out| choice.run(core, out))
}

/// Weights that are checked, copied and summed once, for many draws with replacement.
#[pyclass(frozen, weakref, module = "rowcl")]
pub struct Sampler {
    #[pyo3(get)]
    ctx: Py<Context>,
    sampler: rowcl::Sampler,
    origin: Origin,
}

#[methods]
impl Sampler {
    #[new]
    #[operation(p)]
    fn new<'py>(call: &mut Call, p: Constant) -> Result<Self> {
        let weights = p.array();
        let sampler = call.run(|core| rowcl::Sampler::new(core, weights))?;
        Ok(Self { ctx: call.context.clone().unbind(), sampler, origin: call.origin() })
    }

    /// The draws of `choice` with these weights, in the kind of array that they came in.
    #[operation(size = None, *, seed = None, stream = 0, start = 0, first_row = 0, out = None)]
    fn draw<'py>(
        &self,
        call: &mut Call,
        size: Option<Size>,
        seed: Option<&Object>,
        stream: u64,
        start: u64,
        first_row: u64,
        out: Option<Pending>,
    ) -> Result<Object<'py>> {
        call.follow(&self.origin);
        let size = size.unwrap_or_else(Size::single);
        let draws = SamplerDraw::new(&self.sampler, size.count);
        deliver(call, None, &draws.output()?.0, &size, given(out), || {
            Ok(draws.seed(seed_of(seed)?.stream(stream).start(start).first_row(first_row)))
        })
    }

    #[setter(_kind)]
    fn set_kind(&self, kind: &Object) -> Result<()> {
        self.origin.set_kind(kind)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let p = call_on(self.ctx.bind(py), "Sampler", |call| {
            let (shape, dtype) = self.sampler.weights();
            // A pickle must open without ml_dtypes, so bf16 takes the stand-in.
            let descr = Some(Type::from(dtype).to_numpy(py)?);
            let p = call.new_array(&shape, &Type { dtype, descr })?;
            call.write(p, |core, out| self.sampler.read_weights(core, out))
        })?;
        pickled("Sampler", self.origin.kind().name(), &[("p", p)].into_py_dict(py)?)
    }

    fn __copy__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __deepcopy__(this: Py<Self>, _memo: &Object) -> Py<Self> {
        this
    }
}
