//! Device memory that the caller owns.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::context::Context;
use super::device::Device;
use super::turns::{Claim, Turn};
use crate::array::memory::{HOST_SPACE, Memory};
use crate::backend::opencl::Adopted;
use crate::backend::span::HostSpan;
use crate::error::{Result, ensure};

pub struct Buffer {
    pub memory: Arc<Memory>,
    /// Its memory may be larger.
    pub size: i64,
    pub context: Arc<Context>,
    /// The device that has lent its memory, and takes it back.
    lender: Option<Arc<Device>>,
    /// Work from the memory's last use may still be in the queue.
    is_reused: bool,
    /// Someone else may hold its memory, so it can never be used for anything else.
    is_shared: AtomicBool,
}

impl Buffer {
    pub fn new(context: &Arc<Context>, bytes: i64) -> Result<Self> {
        Self::on(context, context.device()?, bytes)
    }

    pub fn on(context: &Arc<Context>, device: &Arc<Device>, bytes: i64) -> Result<Self> {
        ensure!(bytes >= 0, Value("size_bytes"), "size_bytes is {bytes}; it cannot be negative");
        let (memory, is_reused) = device.allocator.lend("the buffer", bytes)?;
        Ok(Self {
            memory,
            size: bytes,
            context: context.clone(),
            lender: Some(device.clone()),
            is_reused,
            is_shared: false.into(),
        })
    }

    pub fn adopt(context: &Arc<Context>, Adopted { allocation, size, parent, offset, writable }: Adopted) -> Self {
        let mut memory = Memory::new(allocation, size as i64);
        memory.writable = writable;
        if memory.space != HOST_SPACE {
            (memory.space, memory.origin) = (parent, offset as i64);
        }
        Self::around(context, memory)
    }

    pub fn around(context: &Arc<Context>, memory: Memory) -> Self {
        let size = memory.size;
        let context = context.clone();
        Self { memory: Arc::new(memory), size, context, lender: None, is_reused: false, is_shared: true.into() }
    }

    pub fn device(&self) -> Result<&Arc<Device>> {
        self.context.device_for(Some(&self.memory))
    }

    /// Hands out its `cl_mem` or its address, which the caller may then use on any queue.
    pub fn share(&self) -> Result<*mut c_void> {
        if self.is_reused && !self.is_shared.load(Relaxed) {
            self.device()?.backend.finish()?;
        }
        if let Ok(cuda) = self.device()?.cuda() {
            cuda.hand_over(&self.memory.allocation, cuda.home())?;
        }
        self.is_shared.store(true, Relaxed);
        Ok(std::ptr::with_exposed_provenance_mut(self.memory.allocation.handle))
    }

    /// Gives its address, for work on `stream` that is to follow rowcl's. The default is the context's own.
    pub fn share_with_stream(&self, stream: Option<usize>) -> Result<[usize; 2]> {
        let device = self.device()?;
        let cuda = device.cuda()?;
        let _turn = self.context.take_turn(device, std::iter::empty());
        self.is_shared.store(true, Relaxed);
        let stream = stream.unwrap_or(cuda.home());
        cuda.hand_over(&self.memory.allocation, stream).map(|()| [self.memory.allocation.handle, stream])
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
        let Memory { space, origin, .. } = &*self.memory;
        let size = self.size;
        let bytes = span.len() as i64;
        let fits = (0..=size - bytes).contains(&offset);
        ensure!(fits, Value, "{bytes} bytes at offset {offset} do not lie within the buffer's {size}");
        let here = origin + offset;
        let there = span.addresses().start as i64;
        let claims = [
            Claim { space: *space, addresses: here..here + bytes, writes },
            Claim { space: HOST_SPACE, addresses: there..there + bytes, writes: !writes },
        ];
        let device = self.device()?;
        Ok((device, self.context.take_turn(device, claims.into_iter())))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let (false, Some(device)) =
            (*self.is_shared.get_mut(), self.lender.as_ref().filter(|device| device.check_process().is_ok()))
        {
            device.allocator.take_back(self.memory.clone());
        }
    }
}
