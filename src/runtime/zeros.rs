//! Scratch memory that starts out zero, for kernels that count or mark with atomics.

use std::sync::Arc;

use super::call::Call;
use crate::array::memory::Memory;
use crate::error::Result;
use crate::kernel::shared::Region;

/// A request may take this part of a stock.
const LARGEST_PART: i64 = 4;

#[derive(Clone)]
pub struct Zeros {
    pub memory: Arc<Memory>,
    /// In 64-bit words.
    pub first: i64,
}

impl Zeros {
    /// A launch that fills a few words costs a GPU as much as one that fills megabytes. So small
    /// requests are cut from a stock, which one launch renews for many calls. Calls on streams share nothing, and
    /// have their driver clear the memory.
    pub fn new(call: &mut Call, words: i64) -> Result<Self> {
        if call.device.has_streams {
            let memory = call.scratch(&[words], 8)?;
            return call.device.backend.clear(&memory.allocation, words as usize).map(|()| Self { memory, first: 0 });
        }
        let stock_words = call.tuning.stock_words();
        if !Self::are_few(call, words) {
            return Self::filled(call, words);
        }
        let left = call.state.stock.take().map(|(memory, first)| Self { memory, first });
        let left = left.filter(|stock| stock.first + words <= stock_words);
        let zeros = left.map_or_else(|| Self::filled(call, stock_words), Ok)?;
        // Each request starts on 16 bytes.
        call.state.stock = Some((zeros.memory.clone(), zeros.first + words + words % 2));
        Ok(zeros)
    }

    /// Whether so many need no launch of their own.
    pub fn are_few(call: &Call, words: i64) -> bool {
        (1..=call.tuning.stock_words() / LARGEST_PART).contains(&words)
    }

    fn filled(call: &mut Call, words: i64) -> Result<Self> {
        let memory = call.scratch(&[words], 8)?;
        call.fill(&memory, words, 0).map(|()| Self { memory, first: 0 })
    }

    pub fn region(&self) -> Region<'_> {
        Region { words: self.memory.pointer(), first: self.first }
    }
}
