//! The safe Rust API, which is the one way into the core. The C interface and the Python binding use it too.
//!
//! Nothing is decided here. An operation holds its arguments, gives each its name for messages, and calls
//! `ops`. `unsafe` is for raw pointers and drivers' handles, which come in through views, buffers and contexts.

mod all_spans;
#[allow(unsafe_code)]
mod array;
#[allow(unsafe_code)]
mod buffer;
#[allow(unsafe_code)]
mod context;
mod devices;
mod element;
mod groups;
mod layout;
mod logits;
mod masks;
mod operation;
mod plan;
mod ranks;
mod reduction;
mod rows;
mod sampling;
mod scans;
mod spans;
mod value;
#[cfg(feature = "ndarray")]
#[allow(unsafe_code)]
mod with_ndarray;

pub use all_spans::{AllSpans, SpanBounds};
pub use array::{Array, ArrayMut};
pub use buffer::Buffer;
pub use context::{Context, ContextOptions};
pub use devices::{Device, set_threads, threads};
pub use element::{Element, Number};
pub use groups::{GroupReduce, GroupSoftmax, Groups, Ids};
pub use layout::{Layout, MAX_RANK, Shape};
pub use logits::{FilterLogits, Filters, PenalizeLogits, SampleLogits, TopK};
pub use masks::{AssignWhere, Compress, FlatNonzero, MaskedScatter, MaskedSelect, Selection, Where};
pub use operation::{Op, Operation};
pub use plan::{PlanGather, PlanScatter, RowPlan};
pub use ranks::{GroupTopK, SpanTopK};
pub use reduction::Nan;
pub use rows::{CopyRows, GatherRows, PutAlongAxis, ScatterRows, TakeAlongAxis};
pub use sampling::{Choice, Permutation, Sampler, SamplerDraw, Seed, SpanChoice};
pub use scans::{GroupScan, SpanScan};
pub use spans::{SpanOrder, SpanReduce, SpanSoftmax};
pub use value::Value;

pub use crate::backend::cuda::{CudaAllocator, CudaScratch, lend_cuda_allocator};
pub use crate::backend::host::{ThreadPool, lend_threads};
pub use crate::backend::interface::DeviceKind;
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::kernel::dtype::{DType, Family};
pub use crate::kernel::rows::Negative;
pub use crate::runtime::schedule::with_checked_data;
