//! Device memory that the caller owns.

use std::sync::Arc;

use crate::cl::{self, HostSpan};
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::memory::Memory;

pub struct Buffer {
    pub memory: Arc<Memory>,
    pub context: Arc<Context>,
}

impl Buffer {
    pub fn new(context: &Arc<Context>, bytes: i64) -> Result<Self> {
        ensure!(bytes >= 0, Value, "size_bytes is {bytes}; it cannot be negative");
        let memory = context.allocate("the buffer", bytes)?;
        Ok(Self { memory, context: context.clone() })
    }

    pub fn adopt(context: &Arc<Context>, mem: cl::Mem) -> Result<Self> {
        Ok(Self { memory: context.allocator.adopt(mem)?, context: context.clone() })
    }

    pub fn write(&self, offset: i64, from: HostSpan) -> Result<()> {
        if self.has_bytes(offset, from)? {
            self.context.queue.write(&self.memory.mem, offset as usize, from)?;
        }
        Ok(())
    }

    /// Also returns the fault that an asynchronous context has kept.
    pub fn read(&self, offset: i64, into: HostSpan) -> Result<()> {
        if self.has_bytes(offset, into)? {
            self.context.queue.read(&self.memory.mem, offset as usize, into)?;
        }
        self.context.take_kept_fault()
    }

    fn has_bytes(&self, offset: i64, span: HostSpan) -> Result<bool> {
        let (size, bytes) = (self.memory.size, span.len() as i64);
        ensure!(
            (0..=size - bytes).contains(&offset),
            Value,
            "{bytes} bytes at offset {offset} do not lie within the buffer's {size}"
        );
        Ok(bytes > 0)
    }
}
