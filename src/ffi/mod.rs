//! The C entry points. Each decodes its pointers inside the one guard and calls the core.
//!
//! The doc comments here become `include/rowcl.h`. Every function asks the same of its caller:
//! pointers are NULL or valid as that header says, for the length of the call.

#![allow(non_camel_case_types)]

mod array;
mod buffer;
mod context;
mod cuda;
mod device;
mod dtype;
mod groups;
mod handle;
mod interop;
mod logits;
mod mask;
mod options;
mod pool;
mod rows;
mod sample;
mod span;
mod status;

pub use self::{
    array::*, buffer::*, context::*, cuda::*, device::*, dtype::*, groups::*, interop::*, logits::*, mask::*,
    options::*, pool::*, rows::*, sample::*, span::*, status::*,
};
