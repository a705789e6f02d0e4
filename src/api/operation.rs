//! What the operations share.

use super::array::ArrayMut;
use super::context::Context;
use super::element::Number;
use super::layout::Shape;
use crate::error::{Result, collect};
use crate::kernel::dtype::DType;
use crate::kernel::reductions;
pub use crate::kernel::reductions::public::Op;
use crate::ops::scaled::Scaled;

impl Op {
    /// As an operation on rows takes it.
    #[inline]
    pub(super) fn scaled(self, alpha: f64) -> Scaled {
        Scaled { op: (if self == Self::Sum { Self::Add } else { self }).in_kernels(), alpha }
    }

    /// As a reduction of spans or groups takes it.
    #[inline]
    pub(super) fn reducing(self) -> reductions::Op {
        (if self == Self::Add { Self::Sum } else { self }).in_kernels()
    }
}

/// Only rowcl's own types are operations, so that the traits can grow.
pub trait Sealed {}

/// An operation whose result has a shape that follows from its arguments.
pub trait Operation: Sealed {
    /// The shape of the result, and the type that NumPy would give it. `run` also takes an output of any other
    /// type that can hold the result.
    fn output(&self) -> Result<(Shape, DType)>;

    /// Checks the arguments and the data, and writes the result to `out`.
    fn run(&self, ctx: &Context, out: &mut ArrayMut) -> Result<()>;

    /// The result as a new vector, in row-major order. Where the operation builds on its output, that starts
    /// as zeros.
    fn to_vec<T: Number>(&self, ctx: &Context) -> Result<Vec<T>>
    where
        Self: Sized,
    {
        new_vec(self.output()?.0, |out| self.run(ctx, out))
    }

    /// The result as a new array of the `ndarray` crate.
    ///
    /// ```
    /// use ndarray::{array, s};
    /// use rowcl::{Array, Context, GatherRows, Operation};
    ///
    /// let table = array![[1.0f32, 2.0], [3.0, 4.0]];
    /// let mirrored = Array::try_from(table.slice(s![.., ..;-1]))?;
    /// let rows = GatherRows::new(&mirrored, &Array::from(&[1usize])).to_ndarray::<f32>(&Context::new()?)?;
    /// assert_eq!(rows, array![[4.0, 3.0]].into_dyn());
    /// # Ok::<(), rowcl::Error>(())
    /// ```
    #[cfg(feature = "ndarray")]
    fn to_ndarray<T: Number>(&self, ctx: &Context) -> Result<ndarray::ArrayD<T>>
    where
        Self: Sized,
    {
        let (shape, _) = self.output()?;
        Ok(ndarray::ArrayD::from_shape_vec(&*shape, self.to_vec(ctx)?).expect("a result of that shape"))
    }
}

/// Has `fill` write a dense array that starts as zeros.
pub(super) fn new_vec<T: Number>(shape: Shape, fill: impl FnOnce(&mut ArrayMut) -> Result<()>) -> Result<Vec<T>> {
    let mut values = collect(std::iter::repeat_n(T::default(), shape.iter().product()))?;
    fill(&mut ArrayMut::from_slice(&mut values, shape)?)?;
    Ok(values)
}

/// Declares the methods that set an operation's optional arguments. Each sets the field of its own name.
macro_rules! setters {
    ($($(#[$doc:meta])+ $name:ident: $type:ty;)+) => {$(
        $(#[$doc])+
        #[inline]
        pub fn $name(mut self, $name: $type) -> Self {
            self.$name = $name.into();
            self
        }
    )+};
}
pub(super) use setters;
