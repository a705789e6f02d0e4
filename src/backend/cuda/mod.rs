//! NVIDIA's cards, through their driver. It is loaded at first need, and never linked.

mod api;
mod card;
mod modules;
mod streams;

pub use card::{all_cards, card_of, describe, lent};
pub use streams::Cuda;
