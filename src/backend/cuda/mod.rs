//! NVIDIA's cards, through their driver. It is loaded at first need, and never linked.
//!
//! A call belongs to one stream. `streams` runs its commands there, and `scratch` gives it memory in that stream's
//! order. `history` remembers where rowcl has left work, so that `memory`, which outlives calls, can follow it.

mod api;
mod card;
mod history;
mod memory;
mod modules;
mod scratch;
mod streams;

pub use card::{all_cards, card_of, describe, lent};
pub use scratch::{CudaAllocator, CudaScratch, lend_cuda_allocator};
pub use streams::Cuda;
