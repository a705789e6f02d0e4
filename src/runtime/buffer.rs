//! Device memory that the caller owns.

use std::sync::Arc;

use super::context::Context;
use super::device::Device;
use super::turns::{Claim, Turn};
use crate::array::memory::{HOST_SPACE, Memory};
use crate::backend::opencl::Adopted;
use crate::backend::span::HostSpan;
use crate::error::{Result, ensure};

pub struct Buffer {
    pub memory: Arc<Memory>,
    pub context: Arc<Context>,
}

impl Buffer {
    pub fn new(context: &Arc<Context>, bytes: i64) -> Result<Self> {
        ensure!(bytes >= 0, Value, "size_bytes is {bytes}; it cannot be negative");
        Ok(Self { memory: context.device()?.allocator.allocate("the buffer", bytes)?, context: context.clone() })
    }

    pub fn adopt(context: &Arc<Context>, Adopted { allocation, size, parent, offset, writable }: Adopted) -> Self {
        let mut memory = Memory::new(allocation, size as i64);
        memory.writable = writable;
        if memory.space != HOST_SPACE {
            (memory.space, memory.origin) = (parent, offset as i64);
        }
        Self { memory: Arc::new(memory), context: context.clone() }
    }

    pub fn write(&self, offset: i64, from: HostSpan) -> Result<()> {
        let (device, _turn) = self.take_turn(offset, from, true)?;
        device.allocator.write(&self.memory, offset as usize, from)
    }

    /// Also returns the fault that an asynchronous context has kept.
    pub fn read(&self, offset: i64, into: HostSpan) -> Result<()> {
        self.copy_out(offset, into)?;
        self.context.sync()
    }

    pub fn copy_out(&self, offset: i64, into: HostSpan) -> Result<()> {
        let (device, _turn) = self.take_turn(offset, into, false)?;
        device.allocator.read(&self.memory, offset as usize, into)?;
        device.backend.verify()
    }

    /// A transfer must not come between a call's check of its data and its use of them.
    fn take_turn(&self, offset: i64, span: HostSpan, writes: bool) -> Result<(&Device, Turn<'_>)> {
        let (Memory { size, space, origin, .. }, bytes) = (&*self.memory, span.len() as i64);
        let fits = (0..=size - bytes).contains(&offset);
        ensure!(fits, Value, "{bytes} bytes at offset {offset} do not lie within the buffer's {size}");
        let (here, there) = (origin + offset, span.addresses().start as i64);
        let claims = [
            Claim { space: *space, addresses: here..here + bytes, writes },
            Claim { space: HOST_SPACE, addresses: there..there + bytes, writes: !writes },
        ];
        let device = self.context.device()?;
        Ok((device, self.context.take_turn(device, claims.into_iter())))
    }
}
