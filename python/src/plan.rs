//! Row plans.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use rowcl::{Array, Negative, Operation, PlanGather, PlanScatter};
use rowcl_python_macros::methods;

use crate::arguments::{Argument, Indexes, Pending, given};
use crate::call::{Call, Survey, is_sequence};
use crate::classes::{Context, Kind};
use crate::error::{Result, error};
use crate::foreign::{Object, pickled};
use crate::operand::{Operand, Target};
use crate::parameters::{GatherOp, Named, ScatterOp, extent};
use crate::rows::expect_all_written;

/// An index that is checked, split into runs and uploaded once, then run on many matrices.
///
/// `index` is (n,) rows of one matrix, or (n, 2) pairs of matrix and row. `row_counts` has each
/// matrix's height. `negative` is as in `gather_rows`; pairs do not wrap.
#[pyclass(frozen, weakref, module = "rowcl")]
pub struct RowPlan {
    #[pyo3(get)]
    ctx: Py<Context>,
    plan: rowcl::RowPlan,
    /// A copy on the host, for pickles.
    index: Py<PyAny>,
}

/// A list of arrays, or a single one.
struct Matrices<'a, 'py> {
    given: &'a Object<'py>,
    each: Vec<Object<'py>>,
}

fn listed<'py>(matrices: &Object<'py>) -> PyResult<Vec<Object<'py>>> {
    if is_sequence(matrices) { matrices.try_iter()?.collect() } else { Ok(vec![matrices.clone()]) }
}

impl<'a, 'py> Argument<'a, 'py> for Matrices<'a, 'py> {
    fn survey(survey: &mut Survey<'py>, value: &Object<'py>) -> Result<()> {
        listed(value)?.iter().try_for_each(|each| survey.note(each))
    }

    fn extract(_: &mut Call<'py>, _: &'static str, value: &'a Object<'py>) -> Result<Self> {
        Ok(Self { given: value, each: listed(value)? })
    }
}

fn arrays<'a>(operands: &'a [Operand]) -> Vec<Array<'a>> {
    operands.iter().map(|operand| operand.array().clone()).collect()
}

#[methods]
impl RowPlan {
    #[new]
    #[operation(index, row_counts, *, negative = "error")]
    fn new<'py>(call: &mut Call, index: Indexes, row_counts: &Object, negative: Negative) -> Result<Self> {
        let counts = row_counts.try_iter().map_or_else(|_| Ok(vec![row_counts.clone()]), Iterator::collect)?;
        let height = |(i, count)| extent(&format!("row_counts[{i}]"), count);
        let heights = counts.iter().enumerate().map(height).collect::<Result<Vec<_>>>()?;
        call.is_long();
        let listed = index.array();
        let plan = call.run(|core| rowcl::RowPlan::new(core, listed, &heights, negative))?;
        call.kind = Kind::NumPy;
        Ok(Self {
            ctx: call.context.clone().unbind(),
            plan,
            index: call.copy(&index, &index.own_type())?.object.unbind(),
        })
    }

    /// `gather_rows` from `srcs`, a list with an array for each entry of `row_counts`.
    #[operation(srcs, *, out = None, op = "copy", alpha = 1)]
    fn gather<'py>(
        &self,
        call: &mut Call,
        srcs: Matrices,
        out: Option<Pending>,
        op: GatherOp,
        alpha: f64,
    ) -> Result<Object<'py>> {
        let srcs = || srcs.each.iter().map(|value| Pending { name: "srcs", value });
        let mut tables = srcs().map(|src| src.read(call)).collect::<Result<Vec<_>>>()?;
        let out = call.result(given(out), || {
            expect_all_written(op, self.plan.negative())?;
            // The shape needs only the first source, and NumPy has its own rules for the types of the rest.
            let (shape, _) = PlanGather::new(&self.plan, &arrays(&tables[..tables.len().min(1)])).output()?;
            let mut types = tables.iter().map(Operand::own_type);
            let first = types.next().ok_or_else(|| error!(Value("srcs"), "srcs is empty"))?;
            Ok((shape, types.try_fold(first, |common, next| common.common(py, next))?))
        })?;
        srcs().zip(&mut tables).try_for_each(|(src, table)| src.settle(call, table, &out))?;
        let tables = arrays(&tables);
        call.write(out, |core, out| PlanGather::new(&self.plan, &tables).op(op.0).alpha(alpha).run(core, out))
    }

    /// `scatter_rows` into `dsts`, which may not overlap each other. Returns `dsts`.
    #[operation(dsts, src, *, op = "copy", alpha = 1)]
    fn scatter<'py>(
        &self,
        call: &mut Call,
        dsts: Matrices,
        src: Pending,
        op: ScatterOp,
        alpha: f64,
    ) -> Result<Object<'py>> {
        let targets = dsts.each.iter().map(|dst| call.target("dsts", dst)).collect::<Result<Vec<_>>>()?;
        let src = match targets.first() {
            Some(first) => src.terms_for(call, op.0, first)?,
            None => src.read(call)?,
        };
        let scatter = PlanScatter::new(&self.plan, src.array()).op(op.0).alpha(alpha);
        let mut outputs: Vec<_> = targets.iter().map(Target::output).collect();
        call.run(|core| scatter.run(core, &mut outputs))?;
        Ok(dsts.given.clone())
    }

    /// What the planner chose, for a person to read.
    fn describe(&self) -> &str {
        self.plan.describe()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let arguments = PyDict::new(py);
        arguments.set_item("index", &self.index)?;
        arguments.set_item("row_counts", self.plan.row_counts().collect::<Vec<_>>())?;
        arguments.set_item("negative", self.plan.negative().name())?;
        pickled("RowPlan", "numpy", &arguments)
    }

    fn __copy__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __deepcopy__(this: Py<Self>, _memo: &Object) -> Py<Self> {
        this
    }
}
