//! One call from Python: its context, its arrays, and the kind of array that it returns.

use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyCapsule, PyComplex, PyFloat, PyInt, PyList, PyTuple};
use rowcl::{ArrayMut, CopyRows, DType, Family, Operation};

use crate::classes::{Context, DeviceArray, Groups, Kind, Origin};
use crate::dlpack::DLPackExchangeAPI;
use crate::error::{Result, detached, ensure, error, guarded};
use crate::exit::Admission;
use crate::foreign::{Object, foreign, is_instance};
use crate::operand::{Card, Operand, Target, Type};
use crate::torch::{Fresh, Torch, Use};
use crate::{cuda, exchange, ndarray};

/// A call on fewer elements takes less time than letting go of the interpreter can.
const FEWEST_DETACHED: usize = 4096;

/// What an array is used for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Data,
    Written,
    /// Read for values that have no derivative.
    Constant,
    Mask,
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

/// What a first look at all the arrays of a call finds: its context, and the kind of its results.
pub struct Survey<'py> {
    context: Option<Bound<'py, Context>>,
    kind: Kind,
    torch: Option<&'static Torch>,
    opencl_arrays: Vec<Object<'py>>,
}

impl<'py> Survey<'py> {
    #[inline]
    pub fn note(&mut self, array: &Object<'py>) -> Result<()> {
        if array.is_exact_instance_of::<PyUntypedArray>() { Ok(()) } else { self.note_other(array) }
    }

    fn note_other(&mut self, array: &Object<'py>) -> Result<()> {
        let py = array.py();
        let torch = if array.is_exact_instance_of::<Fresh>() { Some(Torch::loaded(py)?) } else { Torch::of(array)? };
        if torch.is_some() {
            self.kind = self.kind.max(Kind::Tensor);
            self.torch = torch;
        } else if let Ok(array) = array.cast_exact::<DeviceArray>() {
            self.kind = self.kind.max(Kind::Device);
            self.context.get_or_insert_with(|| array.get().ctx.bind(py).clone());
        } else if let Ok(groups) = array.cast_exact::<Groups>() {
            self.context.get_or_insert_with(|| groups.get().ctx.bind(py).clone());
        } else if !is_literal(array) && is_opencl_array(array)? {
            self.kind = Kind::OpenCl;
            self.opencl_arrays.push(array.clone());
        }
        Ok(())
    }
}

pub struct Call<'py> {
    pub py: Python<'py>,
    pub context: Bound<'py, Context>,
    pub kind: Kind,
    /// Where results go that are on a device, if not to the context's own.
    pub card: Option<Card>,
    /// If any argument is a tensor, with whether PyTorch is quiet.
    torch: Option<(&'static Torch, bool)>,
    /// Its arrays on a card are not all of one library with a table, so it may not run on that library's stream.
    mixes_libraries: bool,
    elements: usize,
    written_tensors: Vec<Object<'py>>,
    opencl_arrays: Vec<Object<'py>>,
    /// NumPy's names for the types that the core knows only by their size, for its errors.
    opaque_types: Vec<Bound<'py, PyArrayDescr>>,
}

/// Runs the body of `function`. Its context is `home`, for the method of an object that has one; else `ctx`; else
/// that of the arrays that `look_around` notes.
#[inline]
pub fn call<'py, T>(
    py: Python<'py>,
    function: &str,
    ctx: Option<&Object<'py>>,
    home: Option<&Bound<'py, Context>>,
    look_around: impl FnOnce(&mut Survey<'py>) -> Result<()>,
    body: impl FnOnce(&mut Call<'py>) -> Result<T>,
) -> PyResult<T> {
    let _admission = Admission::new(py);
    let start = || {
        let context = given_context(ctx, home)?;
        let mut survey = Survey { context, kind: Kind::NumPy, torch: None, opencl_arrays: Vec::new() };
        look_around(&mut survey)?;
        Call::new(py, survey)
    };
    let mut call = start().map_err(|failure| failure.in_function(py, function, &[]))?;
    let result = body(&mut call).and_then(|result| call.finish().map(|()| result));
    result.map_err(|failure| failure.in_function(py, function, &call.opaque_types))
}

/// The same for a method that takes no arrays.
pub fn call_on<'py, T>(
    home: &Bound<'py, Context>,
    function: &str,
    body: impl FnOnce(&mut Call<'py>) -> Result<T>,
) -> PyResult<T> {
    call(home.py(), function, None, Some(home), |_| Ok(()), body)
}

#[inline]
fn given_context<'py>(
    ctx: Option<&Object<'py>>,
    home: Option<&Bound<'py, Context>>,
) -> Result<Option<Bound<'py, Context>>> {
    let Some(ctx) = ctx else { return Ok(home.cloned()) };
    ensure!(home.is_none_or(|home| ctx.is(home)), Value("ctx"), "ctx is not the context that this object was made on");
    let context =
        ctx.cast::<Context>().map_err(|_| error!(Type("ctx"), "ctx is {ctx:?}; it must be a rowcl.Context"))?;
    Ok(Some(context.clone()))
}

impl<'py> Call<'py> {
    #[inline]
    fn new(py: Python<'py>, Survey { context, kind, torch, opencl_arrays }: Survey<'py>) -> Result<Self> {
        let context = match context {
            Some(context) => context,
            None if kind == Kind::OpenCl => {
                pyopencl(py, "context_of")?.call1((&opencl_arrays,))?.cast_into().map_err(PyErr::from)?
            }
            None => Context::default(py)?,
        };
        Ok(Self {
            py,
            context,
            kind,
            card: None,
            torch: torch.map(|torch| torch.is_quiet(py).map(|is_quiet| (torch, is_quiet))).transpose()?,
            mixes_libraries: false,
            elements: 0,
            written_tensors: Vec::new(),
            opencl_arrays,
            opaque_types: Vec::new(),
        })
    }

    #[inline]
    fn finish(&self) -> Result<()> {
        if let Some((torch, _)) = self.torch {
            self.written_tensors.iter().try_for_each(|tensor| torch.note_change(tensor))?;
        }
        if !self.opencl_arrays.is_empty() {
            pyopencl(self.py, "add_event")?.call1((&self.opencl_arrays, &self.context))?;
        }
        Ok(())
    }

    pub fn core(&self) -> &rowcl::Context {
        &self.context.get().core
    }

    /// Runs the core, with the interpreter released unless the work is tiny.
    #[inline]
    pub fn run<T: Send>(&self, body: impl FnOnce(&rowcl::Context) -> rowcl::Result<T> + Send) -> Result<T> {
        let core = self.core();
        let torch = self.torch;
        let lending = move || match torch {
            Some((torch, _)) => torch.lending(|| body(core)),
            None => body(core),
        };
        if self.elements < FEWEST_DETACHED && self.kind <= Kind::Tensor && core.answers_at_once() {
            return Ok(guarded(lending)?);
        }
        match self.scratch_library()? {
            Some(table) => detached(self.py, || cuda::with_scratch_from(table, lending)),
            None => detached(self.py, lending),
        }
    }

    /// The library whose allocator has the scratch of a call on a card. While PyTorch traces or transforms, its
    /// allocator gives tensors that have no memory.
    fn scratch_library(&self) -> Result<Option<&'static DLPackExchangeAPI>> {
        let Some(table) = self.card.and_then(|card| card.maker).filter(|_| !self.mixes_libraries) else {
            return Ok(None);
        };
        Ok(match self.torch {
            Some((torch, is_quiet)) => (is_quiet && !torch.is_transforming(self.py)?).then_some(table),
            None => Some(table),
        })
    }

    /// Has `body` write to `target`, and gives the object to return for that.
    #[inline]
    pub fn write(
        &self,
        target: Target<'py>,
        body: impl FnOnce(&rowcl::Context, &mut ArrayMut) -> rowcl::Result<()> + Send,
    ) -> Result<Object<'py>> {
        let out = &mut target.output();
        self.run(|core| body(core, out))?;
        Ok(target.object.clone())
    }

    /// For work that its arrays do not show.
    pub fn is_long(&mut self) {
        self.elements = FEWEST_DETACHED;
    }

    /// For an object that it makes.
    pub fn origin(&self) -> Origin {
        Origin::new(self.kind, self.card)
    }

    /// Makes its results of the kind that an object was made of.
    pub fn follow(&mut self, origin: &Origin) {
        self.kind = self.kind.max(origin.kind());
        self.card = origin.card;
    }

    /// Whether its results are `DeviceArray`s.
    pub fn makes_its_own(&self) -> bool {
        self.kind == Kind::Device && self.card.is_none_or(|card| card.maker.is_none())
    }

    #[inline]
    pub fn operand(&mut self, name: &str, value: &Object<'py>, role: Role) -> Result<Operand<'py>> {
        let operand = match value.cast_exact::<PyUntypedArray>() {
            Ok(array) => ndarray::view_of(name, array)?,
            Err(_) => self.other_operand(name, value, role)?,
        };
        self.opaque_types.extend(operand.descr.clone());
        self.elements = self.elements.saturating_add(operand.array().len());
        Ok(operand)
    }

    fn other_operand(&mut self, name: &str, value: &Object<'py>, role: Role) -> Result<Operand<'py>> {
        let operand = match self.torch {
            Some((torch, is_quiet)) if Torch::of(value)?.is_some() => {
                let is_written = role == Role::Written;
                let has_gradient = matches!(role, Role::Data | Role::Written);
                self.written_tensors.extend(is_written.then(|| value.clone()));
                torch.view_of(name, value, Use { is_written, has_gradient, is_quiet })?
            }
            _ => self.rarer_operand(name, value, role)?,
        };
        if let Some(card) = operand.card {
            let address = |card: Card| card.maker.map(std::ptr::from_ref);
            self.mixes_libraries |= self.card.is_some_and(|earlier| address(earlier) != address(card));
            self.kind = self.kind.max(Kind::Device);
            self.card = Some(self.card.filter(|earlier| earlier.maker.is_some()).unwrap_or(card));
        }
        Ok(operand)
    }

    fn rarer_operand(&self, name: &str, value: &Object<'py>, role: Role) -> Result<Operand<'py>> {
        if let Ok(array) = value.cast_exact::<DeviceArray>() {
            return DeviceArray::view_of(name, array, &self.context);
        }
        if self.kind == Kind::OpenCl && is_opencl_array(value)? {
            let adopted = pyopencl(self.py, "adopted")?.call1((name, value, &self.context))?;
            return self.rarer_operand(name, &adopted, role);
        }
        if !is_literal(value)
            && let Some(operand) = cuda::view_of(name, value)?
        {
            return Ok(operand);
        }
        let plain = foreign(self.py, "as_array")?.call1((name, value, role == Role::Written, role == Role::Mask))?;
        match plain.cast::<PyCapsule>() {
            Ok(capsule) => exchange::view_of(name, capsule),
            Err(_) => ndarray::view_of(name, plain.cast().map_err(PyErr::from)?),
        }
    }

    /// An array that the function changes.
    pub fn target(&mut self, name: &str, value: &Object<'py>) -> Result<Target<'py>> {
        if let Some(fresh @ Fresh { start: Some(start), .. }) = value.cast_exact::<Fresh>().ok().map(Bound::get) {
            let start = self.operand(name, start.bind(self.py), Role::Data)?;
            return self.copy(&start, &fresh.own_type(self.py));
        }
        Target::new(name, self.operand(name, value, Role::Written)?, value.clone())
    }

    /// `out`, or else a new array of the shape and type that `fresh` gives.
    #[inline]
    pub fn result<Shape: AsRef<[usize]>>(
        &mut self,
        out: Option<&Object<'py>>,
        fresh: impl FnOnce() -> Result<(Shape, Type<'py>)>,
    ) -> Result<Target<'py>> {
        let chosen = out.and_then(|out| out.cast_exact::<Fresh>().ok()).map(|fresh| fresh.get().own_type(self.py));
        if let Some(out) = out.filter(|_| chosen.is_none()) {
            return self.target("out", out);
        }
        let (shape, of) = fresh()?;
        self.new_array(shape.as_ref(), &chosen.unwrap_or(of))
    }

    /// The same for the output of `operation`. Where that has the type of `like`, it takes its name for it.
    #[inline]
    pub fn result_of(
        &mut self,
        operation: &impl Operation,
        out: Option<&Object<'py>>,
        like: &Operand<'py>,
    ) -> Result<Target<'py>> {
        self.result(out, || Ok(operation.output().map(|(shape, dtype)| (shape, like.type_like(dtype)))?))
    }

    /// Uninitialised, and of the call's kind.
    #[inline]
    pub fn new_array(&mut self, shape: &[usize], of: &Type<'py>) -> Result<Target<'py>> {
        let operand = match self.kind {
            Kind::NumPy if of.dtype != DType::BF16 => ndarray::allocate(self.py, shape, of)?,
            _ => self.new_rarer_array(shape, of)?,
        };
        self.elements = self.elements.saturating_add(operand.array().len());
        let object = self.handed_out(operand.owner().clone())?;
        Target::new("out", operand, object)
    }

    fn new_rarer_array(&self, shape: &[usize], of: &Type<'py>) -> Result<Operand<'py>> {
        let card = self.card.filter(|card| self.kind >= Kind::Device && Torch::has_made(self.py, *card));
        if self.kind == Kind::Tensor || card.is_some() {
            // The kind may come from an object's origin, in a call that has no tensor.
            let is_quiet = self.torch.is_some_and(|(_, is_quiet)| is_quiet);
            let card = card.map(|card| card.number);
            if let Some(tensor) = Torch::loaded(self.py)?.allocate(self.py, shape, of, card, is_quiet)? {
                return Ok(tensor);
            }
        }
        match (self.kind, self.card) {
            (Kind::Device | Kind::OpenCl, Some(Card { number, maker: Some(maker) })) if !of.is_opaque() => {
                maker.allocate(self.py, number, shape, of.dtype)
            }
            (Kind::Device | Kind::OpenCl, card) => {
                DeviceArray::allocate(&self.context, card.map(|card| card.number), shape, of)
            }
            _ if of.dtype == DType::BF16 && of.descr.is_none() => {
                let descr = foreign(self.py, "numpy_bfloat16")?.call0()?.cast_into().map_err(PyErr::from)?;
                ndarray::allocate(self.py, shape, &Type { dtype: of.dtype, descr: Some(descr) })
            }
            _ => ndarray::allocate(self.py, shape, of),
        }
    }

    /// A `DeviceArray` as one of pyopencl's, if the call was given those.
    #[inline]
    fn handed_out(&mut self, array: Object<'py>) -> Result<Object<'py>> {
        if self.kind != Kind::OpenCl {
            return Ok(array);
        }
        let own = pyopencl(self.py, "handed_out")?.call1((array,))?;
        self.opencl_arrays.push(own.clone());
        Ok(own)
    }

    /// A new array of the call's kind.
    pub fn copy(&mut self, src: &Operand<'py>, of: &Type<'py>) -> Result<Target<'py>> {
        let copy = self.new_array(&src.shape(), of)?;
        let copying = CopyRows::new(src.array());
        {
            let dst = &mut copy.output();
            self.run(|core| copying.run(core, dst))?;
        }
        Ok(copy)
    }
}
