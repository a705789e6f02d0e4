//! An array of any library, as a view.

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use rowcl::{Array, ArrayMut, DType, Family, Shape};

use crate::dlpack::DLPackExchangeAPI;
use crate::error::{Result, about, ensure};
use crate::foreign::Object;

#[derive(Clone)]
pub struct Type<'py> {
    pub dtype: DType,
    /// NumPy's, where `dtype` does not tell it: for bf16, and for what is opaque to the core.
    pub descr: Option<Bound<'py, PyArrayDescr>>,
}

impl From<DType> for Type<'_> {
    fn from(dtype: DType) -> Self {
        Self { dtype, descr: None }
    }
}

impl Type<'_> {
    pub fn is_opaque(&self) -> bool {
        self.dtype.family() == Family::Opaque
    }
}

/// Where a CUDA array is.
#[derive(Clone, Copy)]
pub struct Card {
    pub number: u32,
    /// The table of its library, if that can make results.
    pub maker: Option<&'static DLPackExchangeAPI>,
}

pub struct Operand<'py> {
    /// Its memory lasts only as long as `owner`, and not for all of `'py`. So it is private, and is lent out
    /// only for a borrow of the operand.
    array: Array<'py>,
    owner: Object<'py>,
    is_writable: bool,
    pub descr: Option<Bound<'py, PyArrayDescr>>,
    /// An array without elements may still say where results belong.
    pub card: Option<Card>,
}

impl<'py> Operand<'py> {
    /// `array` is the outcome of making a view of the argument `name`.
    ///
    /// # Safety
    /// Its memory must last for as long as `owner` does, and take any bits if it `is_writable`.
    #[inline(always)]
    pub unsafe fn new(
        name: &str,
        array: rowcl::Result<Array<'py>>,
        owner: Object<'py>,
        is_writable: bool,
    ) -> Result<Self> {
        Ok(Self { array: array.map_err(|error| about(name, error))?, owner, is_writable, descr: None, card: None })
    }

    #[inline]
    pub fn array(&self) -> &Array<'_> {
        &self.array
    }

    pub fn owner(&self) -> &Object<'py> {
        &self.owner
    }

    #[inline]
    pub fn shape(&self) -> Shape {
        self.array.shape()
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.array.dtype()
    }

    #[inline]
    pub fn note_card(&mut self, number: Option<u32>, maker: Option<&'static DLPackExchangeAPI>) {
        self.card = number.map(|number| Card { number, maker });
    }

    pub fn own_type(&self) -> Type<'py> {
        Type { dtype: self.dtype(), descr: self.descr.clone() }
    }

    /// `dtype`, as its own library knows it if that is its own type.
    pub fn type_like(&self, dtype: DType) -> Type<'py> {
        if dtype == self.dtype() { self.own_type() } else { dtype.into() }
    }

    /// An array without elements takes the type of an index. NumPy makes floats of an empty list.
    #[inline]
    pub fn make_whole_if_empty(&mut self) -> Result<()> {
        if self.array.is_empty() {
            self.array = Array::outline(DType::I64, self.shape())?;
        }
        Ok(())
    }
}

/// An array that a function writes, and what the function returns for it.
pub struct Target<'py> {
    operand: Operand<'py>,
    pub object: Object<'py>,
}

impl<'py> Target<'py> {
    #[inline(always)]
    pub fn new(name: &str, operand: Operand<'py>, object: Object<'py>) -> Result<Self> {
        ensure!(operand.is_writable, Value(name), "{name} is written, but it is read-only");
        Ok(Self { operand, object })
    }

    #[inline]
    pub fn output(&self) -> ArrayMut<'_> {
        // SAFETY: the operand is writable, and no Rust reference ever points into another library's memory.
        unsafe { ArrayMut::from_array(self.operand.array.clone()) }
    }

    /// For a matrix.
    pub fn transposed(mut self) -> PyResult<Self> {
        self.operand.array = self.operand.array.transposed();
        self.object = self.object.getattr("T")?;
        Ok(self)
    }

    pub fn into_operand(self) -> Operand<'py> {
        self.operand
    }
}

impl<'py> std::ops::Deref for Target<'py> {
    type Target = Operand<'py>;

    fn deref(&self) -> &Operand<'py> {
        &self.operand
    }
}

/// The view of an argument that may be left out.
pub fn array_of<'a, 'py: 'a>(operand: &'a Option<impl AsRef<Operand<'py>>>) -> Option<&'a Array<'a>> {
    operand.as_ref().map(|operand| operand.as_ref().array())
}

impl<'py> AsRef<Operand<'py>> for Operand<'py> {
    fn as_ref(&self) -> &Self {
        self
    }
}

/// Prints as NumPy does.
pub fn shown(shape: &[impl ToString]) -> String {
    let extents: Vec<_> = shape.iter().map(ToString::to_string).collect();
    format!("({}{})", extents.join(", "), if extents.len() == 1 { "," } else { "" })
}

/// For an output whose shape the core does not know.
pub fn expect_shape(out: &Operand, shape: &[usize]) -> Result<()> {
    let own = out.shape();
    ensure!(*own == *shape, Value("out"), "out has shape {}; it must be {}", shown(&own), shown(shape));
    Ok(())
}
