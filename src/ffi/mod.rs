//! The functions, types and constants of `rowcl.h`, `rowcl_cl.h` and `rowcl_cuda.h`, under the same names and
//! rules. The crate's root has them too.
//!
//! Every function asks the same of its caller: pointers are NULL or valid as those headers say, for the
//! length of the call.

// Each entry point decodes its pointers inside the one guard, and calls the safe API. The doc comments here
// become `include/rowcl.h`, whose names mostly speak for themselves.

#![allow(non_camel_case_types, missing_docs, rustdoc::broken_intra_doc_links)]

mod array;
mod bags;
mod buffer;
mod context;
mod cuda;
mod device;
mod dtype;
mod groups;
mod guard;
mod handle;
mod interop;
mod logits;
mod mask;
mod options;
mod outputs;
mod pool;
mod rows;
mod sample;
mod scans;
mod span;
mod status;

pub use self::{
    array::*, bags::*, buffer::*, context::*, cuda::*, device::*, dtype::*, groups::*, interop::*, logits::*, mask::*,
    options::*, outputs::*, pool::*, rows::*, sample::*, scans::*, span::*, status::*,
};
