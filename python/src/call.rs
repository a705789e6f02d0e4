//! One call from Python: its context, its arrays, and the kind of array that it returns.

use std::sync::Arc;

use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyCapsule, PyComplex, PyFloat, PyInt, PyList, PyTuple};
use rowcl::array::view::{Storage, checked_count};
use rowcl::error::{ensure, error};
use rowcl::kernel::dtype::{DType, Family};
use rowcl::ops::rows::gather::copy_rows;
use rowcl::ops::rows::groups::Part;
use rowcl::ops::scaled::Scaled;
use rowcl::runtime::context::Context as Core;
use rowcl::runtime::guard::guarded;

use crate::context::Context;
use crate::device_array::DeviceArray;
use crate::error::Result;
use crate::exit::Admission;
use crate::groups::Groups;
use crate::ndarray::{self, foreign};
use crate::operand::{Card, Operand, Type, expect_rank};
use crate::parameters::{Given, Object};
use crate::torch::{Fresh, Torch, Use, is_instance};
use crate::{cuda, dlpack, recycled};

/// A call on fewer elements takes less time than letting go of the interpreter can.
const FEWEST_DETACHED: i64 = 4096;

/// A result is of the last kind that any argument is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    NumPy,
    Tensor,
    Device,
    OpenCl,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Data,
    Written,
    /// Read for values that have no derivative.
    Constant,
    Mask,
}

pub struct Call<'py> {
    pub py: Python<'py>,
    pub context: Bound<'py, Context>,
    pub kind: Kind,
    /// Where results go that are on a device, if not to the context's own.
    pub card: Option<Card>,
    /// If any argument is a tensor, with whether PyTorch is quiet.
    torch: Option<(&'static Torch, bool)>,
    elements: i64,
    written_tensors: Vec<Object<'py>>,
    opencl_arrays: Vec<Object<'py>>,
    /// NumPy's names for the types that the core knows only by their size, for its errors.
    opaque_types: Vec<Bound<'py, PyArrayDescr>>,
}

/// What Python's own numbers are. They have no size, and take the type of what they meet.
#[inline]
pub fn literal_family(value: &Object) -> Option<Family> {
    match () {
        () if value.is_exact_instance_of::<PyInt>() => Some(Family::Signed),
        () if value.is_exact_instance_of::<PyFloat>() => Some(Family::Float),
        () if value.is_exact_instance_of::<PyBool>() => Some(Family::Bool),
        () if value.is_exact_instance_of::<PyComplex>() => Some(Family::Complex),
        () => None,
    }
}

#[inline]
pub fn is_sequence(value: &Object) -> bool {
    value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>()
}

#[inline]
pub fn is_literal(value: &Object) -> bool {
    !value.is_exact_instance_of::<PyUntypedArray>() && (literal_family(value).is_some() || is_sequence(value))
}

fn is_opencl_array(value: &Object) -> PyResult<bool> {
    is_instance(value, "pyopencl.array", "Array")
}

fn pyopencl<'py>(py: Python<'py>, function: &str) -> PyResult<Object<'py>> {
    py.import("rowcl._pyopencl")?.getattr(function)
}

/// Runs the body of `function`, on the context that is given or else on that of the `arrays`.
#[inline]
pub fn call<'py, T>(
    py: Python<'py>,
    function: &str,
    ctx: Given<'_, 'py>,
    arrays: &[Given<'_, 'py>],
    body: impl FnOnce(&mut Call<'py>) -> Result<T>,
) -> PyResult<T> {
    let _admission = Admission::new(py);
    let mut call = Call::new(py, ctx, arrays).map_err(|failure| failure.in_function(py, function, &[]))?;
    let result = body(&mut call).and_then(|result| call.finish().map(|()| result));
    result.map_err(|failure| failure.in_function(py, function, &call.opaque_types))
}

/// For what is not `Send` only because it points into memory that the caller holds.
struct Pinned<T>(T);

// SAFETY: it never leaves its thread, and touches no Python object.
unsafe impl<T> Send for Pinned<T> {}

/// Runs the core with the interpreter released. `body` must touch no Python object.
pub fn detached<T>(py: Python, body: impl FnOnce() -> rowcl::error::Result<T>) -> Result<T> {
    let body = Pinned(body);
    Ok(py.detach(move || Pinned(guarded({ body }.0))).0?)
}

impl<'py> Call<'py> {
    fn new(py: Python<'py>, ctx: Given<'_, 'py>, arrays: &[Given<'_, 'py>]) -> Result<Self> {
        let as_context = |ctx: &Object<'py>| {
            ctx.cast::<Context>().cloned().map_err(|_| error!(Type, "ctx is {ctx:?}; it must be a rowcl.Context"))
        };
        let (mut context, mut kind, mut torch) = (ctx.map(as_context).transpose()?, Kind::NumPy, None);
        let mut opencl_arrays = Vec::new();
        for &array in arrays.iter().flatten().filter(|array| !array.is_exact_instance_of::<PyUntypedArray>()) {
            if let Ok(array) = array.cast_exact::<DeviceArray>() {
                kind = kind.max(Kind::Device);
                context.get_or_insert_with(|| array.get().ctx.bind(py).clone());
            } else if let Ok(groups) = array.cast_exact::<Groups>() {
                context.get_or_insert_with(|| groups.get().ctx.bind(py).clone());
            } else if array.is_exact_instance_of::<Fresh>() {
                (kind, torch) = (kind.max(Kind::Tensor), Some(Torch::loaded(py)?));
            } else if let Some(found) = Torch::of(array)? {
                (kind, torch) = (kind.max(Kind::Tensor), Some(found));
            } else if !is_literal(array) && is_opencl_array(array)? {
                kind = Kind::OpenCl;
                opencl_arrays.push(array.clone());
            }
        }
        let context = match context {
            Some(context) => context,
            None if kind == Kind::OpenCl => as_context(&pyopencl(py, "context_of")?.call1((&opencl_arrays,))?)?,
            None => Context::default(py)?,
        };
        let torch = torch.map(|torch| torch.is_quiet(py).map(|is_quiet| (torch, is_quiet))).transpose()?;
        Ok(Self {
            py,
            context,
            kind,
            card: None,
            torch,
            elements: 0,
            written_tensors: Vec::new(),
            opencl_arrays,
            opaque_types: Vec::new(),
        })
    }

    fn finish(&self) -> Result<()> {
        if let Some((torch, _)) = self.torch {
            self.written_tensors.iter().try_for_each(|tensor| torch.note_change(tensor))?;
        }
        if !self.opencl_arrays.is_empty() {
            pyopencl(self.py, "add_event")?.call1((&self.opencl_arrays, &self.context))?;
        }
        Ok(())
    }

    pub fn core(&self) -> &Arc<Core> {
        &self.context.get().core
    }

    /// `body` must touch no Python object.
    #[inline]
    pub fn run<T>(&self, body: impl FnOnce(&Arc<Core>) -> rowcl::error::Result<T>) -> Result<T> {
        let core = self.core();
        if self.elements < FEWEST_DETACHED && self.kind <= Kind::Tensor && core.answers_at_once() {
            return Ok(guarded(|| self.lending(|| body(core)))?);
        }
        detached(self.py, || self.lending(|| body(core)))
    }

    #[inline]
    fn lending<T>(&self, body: impl FnOnce() -> T) -> T {
        match self.torch {
            Some((torch, _)) => torch.lending(body),
            None => body(),
        }
    }

    /// For work that its arrays do not show.
    pub fn is_long(&mut self) {
        self.elements = FEWEST_DETACHED;
    }

    #[inline]
    fn counted(&mut self, operand: Operand<'py>) -> Operand<'py> {
        self.elements = self.elements.saturating_add(operand.count());
        operand
    }

    #[inline]
    fn operand(&mut self, name: &'static str, value: &Object<'py>, role: Role) -> Result<Operand<'py>> {
        let operand = match (value.cast_exact::<PyUntypedArray>(), self.torch) {
            (Ok(array), _) => ndarray::view_of(name, array)?,
            (_, Some((torch, is_quiet))) if Torch::of(value)?.is_some() => {
                let (is_written, has_gradient) = (role == Role::Written, matches!(role, Role::Data | Role::Written));
                self.written_tensors.extend(is_written.then(|| value.clone()));
                torch.view_of(name, value, Use { is_written, has_gradient, is_quiet })?
            }
            _ => self.rarer_operand(name, value, role)?,
        };
        self.opaque_types.extend(operand.descr.clone());
        operand.card.into_iter().for_each(|card| self.go_to(card));
        Ok(self.counted(operand))
    }

    pub fn go_to(&mut self, card: Card) {
        self.kind = self.kind.max(Kind::Device);
        self.card = Some(self.card.filter(|earlier| earlier.maker.is_some()).unwrap_or(card));
    }

    /// Whether its results are `DeviceArray`s.
    pub fn makes_its_own(&self) -> bool {
        self.kind == Kind::Device && self.card.is_none_or(|card| card.maker.is_none())
    }

    fn rarer_operand(&self, name: &'static str, value: &Object<'py>, role: Role) -> Result<Operand<'py>> {
        let plain = match value.cast_exact::<DeviceArray>() {
            Ok(array) => return DeviceArray::view_of(name, array, &self.context),
            Err(_) if self.kind == Kind::OpenCl && is_opencl_array(value)? => {
                let adopted = pyopencl(self.py, "adopted")?.call1((name, value, &self.context))?;
                return self.rarer_operand(name, &adopted, role);
            }
            Err(_) => match if is_literal(value) { None } else { cuda::view_of(name, value)? } {
                Some(operand) => return Ok(operand),
                None => {
                    foreign(self.py, "as_array")?.call1((name, value, role == Role::Written, role == Role::Mask))?
                }
            },
        };
        match plain.cast::<PyCapsule>() {
            Ok(capsule) => dlpack::view_of(name, capsule),
            Err(_) => ndarray::view_of(name, plain.cast().map_err(PyErr::from)?),
        }
    }

    #[inline]
    pub fn data(&mut self, name: &'static str, value: &Object<'py>) -> Result<Operand<'py>> {
        self.operand(name, value, Role::Data)
    }

    pub fn constant(&mut self, name: &'static str, value: &Object<'py>) -> Result<Operand<'py>> {
        self.operand(name, value, Role::Constant)
    }

    pub fn mask(&mut self, name: &'static str, value: &Object<'py>) -> Result<Operand<'py>> {
        self.operand(name, value, Role::Mask)
    }

    #[inline]
    pub fn indexes(&mut self, name: &'static str, value: &Object<'py>) -> Result<Operand<'py>> {
        let mut operand = match value.cast_exact::<Groups>() {
            Ok(groups) => groups.get().list(self, Part::Ids)?.operand,
            Err(_) => self.constant(name, value)?,
        };
        operand.view.name = name;
        // NumPy makes floats of an empty list.
        if matches!(operand.storage, Storage::Nothing) {
            operand.view.dtype = DType::I64;
        }
        Ok(operand)
    }

    pub fn any_indexes(&mut self, name: &'static str, value: Given<'_, 'py>) -> Result<Option<Operand<'py>>> {
        value.map(|value| self.indexes(name, value)).transpose()
    }

    /// Data that is to meet `wanted`. Python's numbers and lists take that type; an array keeps its own,
    /// unless only NumPy knows how to convert it.
    #[inline]
    pub fn source(&mut self, name: &'static str, value: &Object<'py>, wanted: &Type<'py>) -> Result<Operand<'py>> {
        if !is_literal(value) {
            let operand = self.data(name, value)?;
            let is_known = !wanted.is_opaque() && !matches!(operand.dtype, DType::Opaque(_));
            if is_known || operand.own_type().to_numpy(self.py)?.eq(wanted.to_numpy(self.py)?)? {
                return Ok(operand);
            }
            ensure!(
                operand.memory().is_none(),
                Type,
                "{name} is on the device, and has another type than its destination"
            );
        }
        let typed = foreign(self.py, "as_type")?.call1((name, value, wanted.to_numpy(self.py)?))?;
        self.data(name, &typed)
    }

    /// `operand`, which was made of `value` before `out` was known, as a source for that.
    #[inline]
    pub fn beside(
        &mut self,
        name: &'static str,
        value: &Object<'py>,
        operand: Operand<'py>,
        out: &Operand<'py>,
    ) -> Result<Operand<'py>> {
        let is_settled =
            operand.descr.is_none() && out.descr.is_none() && (operand.dtype == out.dtype || !is_literal(value));
        if is_settled { Ok(operand) } else { self.source(name, value, &out.own_type()) }
    }

    pub fn target(&mut self, name: &'static str, value: &Object<'py>) -> Result<Target<'py>> {
        if let Some(fresh @ Fresh { start: Some(start), .. }) = value.cast_exact::<Fresh>().ok().map(Bound::get) {
            let start = self.data(name, start.bind(self.py))?;
            let mut copy = self.copy(&start, &fresh.own_type(self.py))?;
            copy.operand.view.name = name;
            return Ok(copy);
        }
        let operand = self.operand(name, value, Role::Written)?;
        ensure!(operand.is_writable, Value, "{name} is written, but it is read-only");
        Ok(Target { operand, object: value.clone() })
    }

    /// `out`, or else a new array of the shape and type that `fresh` gives.
    #[inline]
    pub fn result<Shape: std::ops::Deref<Target = [i64]>>(
        &mut self,
        out: Given<'_, 'py>,
        fresh: impl FnOnce() -> Result<(Shape, Type<'py>)>,
    ) -> Result<Target<'py>> {
        let chosen = out.and_then(|out| out.cast_exact::<Fresh>().ok()).map(|fresh| fresh.get().own_type(self.py));
        if let Some(out) = out.filter(|_| chosen.is_none()) {
            return self.target("out", out);
        }
        let (shape, of) = fresh()?;
        self.new_array(&shape, &chosen.unwrap_or(of))
    }

    /// Uninitialised, and of the call's kind.
    pub fn new_array(&mut self, shape: &[i64], of: &Type<'py>) -> Result<Target<'py>> {
        expect_rank("the result", shape.len())?;
        let count = checked_count("the result", shape).map_err(|_| ndarray::no_memory(shape, of.dtype))?;
        let lent = || recycled::lend(self.core(), count.saturating_mul(of.dtype.size()));
        let card = self.card.filter(|card| card.maker.is_some());
        let torch = match self.torch {
            Some((torch, is_quiet)) if self.kind == Kind::Tensor || card.is_some_and(|card| torch.has_made(card)) => {
                torch.allocate(self.py, shape, of, card.map(|card| card.number), is_quiet)?
            }
            _ => None,
        };
        let operand = match self.kind {
            _ if let Some(tensor) = torch => tensor,
            Kind::Device | Kind::OpenCl => match self.card {
                Some(Card { number, maker: Some(maker) }) if !of.is_opaque() => {
                    maker.allocate(self.py, number, shape, of.dtype)?
                }
                card => DeviceArray::allocate(&self.context, card.map(|card| card.number), shape, of)?,
            },
            _ if of.dtype == DType::BF16 && of.descr.is_none() => {
                let descr = foreign(self.py, "numpy_bfloat16")?.call0()?.cast_into().map_err(PyErr::from)?;
                ndarray::allocate(self.py, shape, &Type { dtype: of.dtype, descr: Some(descr) })?
            }
            _ => match (!of.is_opaque()).then(lent).flatten() {
                Some(lent) => recycled::as_next_array(self.py, lent, || ndarray::allocate(self.py, shape, of))??,
                None => ndarray::allocate(self.py, shape, of)?,
            },
        };
        let object = self.handed_out(operand.owner.clone())?;
        Ok(Target { operand: self.counted(operand), object })
    }

    /// A `DeviceArray` as one of pyopencl's, if the call was given those.
    pub fn handed_out(&mut self, array: Object<'py>) -> Result<Object<'py>> {
        if self.kind != Kind::OpenCl {
            return Ok(array);
        }
        let own = pyopencl(self.py, "handed_out")?.call1((array,))?;
        self.opencl_arrays.push(own.clone());
        Ok(own)
    }

    pub fn copy(&mut self, src: &Operand<'py>, of: &Type<'py>) -> Result<Target<'py>> {
        let copy = self.new_array(&src.shape, of)?;
        self.run(|core| copy_rows(core, &copy, src, Scaled::COPY)).map(|()| copy)
    }
}

/// An array that a function writes, and what the function returns for it.
pub struct Target<'py> {
    pub operand: Operand<'py>,
    pub object: Object<'py>,
}

impl<'py> std::ops::Deref for Target<'py> {
    type Target = Operand<'py>;

    fn deref(&self) -> &Operand<'py> {
        &self.operand
    }
}
