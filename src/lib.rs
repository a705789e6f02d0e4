//! Masks, rows, sampling and spans, with the same bits on the CPU and on any GPU.
//!
//! An [`Array`] is a view of a slice or of a device's [`Buffer`], and an [`ArrayMut`] is one that can be
//! written. An operation is a value that holds its arguments. It knows the shape and type of its result,
//! and runs on a [`Context`]. This is one step of k-means:
//!
//! ```
//! use rowcl::{Array, ArrayMut, Context, DType, GroupReduce, Op, Operation};
//!
//! let ctx = Context::new()?;
//! let points = Array::from_slice(&[0.0f32, 0.0, 8.0, 8.0, 2.0, 4.0], [3, 2])?;
//! let labels = Array::from(&[0usize, 1, 0]);
//!
//! let mean = GroupReduce::new(&points, &labels).op(Op::Mean).count(2);
//! let (shape, dtype) = mean.output()?;
//! assert_eq!((&*shape, dtype), (&[2, 2][..], DType::F32));
//!
//! let mut centres = [0.0f32; 4];
//! mean.run(&ctx, &mut ArrayMut::from_slice(&mut centres, shape)?)?;
//! assert_eq!(centres, [1.0, 2.0, 8.0, 8.0]);
//! # Ok::<(), rowcl::Error>(())
//! ```
//!
//! | family | operations |
//! |---|---|
//! | masks | [`Where`], [`AssignWhere`], [`MaskedScatter`], [`MaskedSelect`], [`FlatNonzero`], [`Compress`] |
//! | rows | [`GatherRows`], [`ScatterRows`], [`CopyRows`], [`TakeAlongAxis`], [`PutAlongAxis`], [`PlanGather`], [`PlanScatter`] |
//! | sampling | [`Choice`], [`Permutation`], [`SpanChoice`], [`SamplerDraw`] |
//! | logits | [`TopK`], [`SampleLogits`], [`FilterLogits`], [`PenalizeLogits`] |
//! | spans | [`SpanReduce`], [`AllSpans`], [`SpanSoftmax`], [`SpanScan`], [`SpanTopK`], [`SpanBounds`] |
//! | groups | [`GroupReduce`], [`GroupSoftmax`], [`GroupScan`], [`GroupTopK`] |
//!
//! These rules hold for all of them:
//!
//! - Any view works: padded, strided, transposed, reversed or empty. Nothing outside the output is written.
//! - A call that meets bad arguments or bad data writes nothing, and returns an [`Error`].
//! - Arithmetic takes any mix of real types. It computes in the widest, at least `f32` or `i64`, and rounds
//!   once, to the output's type. It refuses to lose a fraction, a sign or an imaginary part.
//! - Indexes may be of any integer type. `i32` and `i64` are read in place, and others are copied.
//! - An axis may count from the end.
//!
//! The feature `ndarray` converts that crate's arrays to views, and results to its arrays. The module
//! [`ffi`] has the C interface.

#![warn(missing_docs)]

// Each module imports only from those before it.
mod error;

#[allow(dead_code)] // Much of it is for the build script, which writes the kernels' side.
mod kernel;

#[allow(unsafe_code)]
mod backend;

mod array;

mod layout;

mod runtime;

mod ops;

mod api;

#[allow(unsafe_code, clippy::missing_safety_doc)] // The module says once what all its functions ask.
pub mod ffi;

pub use api::*;
#[doc(no_inline)]
pub use ffi::*;

#[cfg(test)]
mod testing;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
