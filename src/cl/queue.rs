//! The command queue. No command makes an event: the queue is in order, and events cost time.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cl3::command_queue::*;
use cl3::types::CL_BLOCKING;

use super::handles::owner;
use super::process::keeping_signal_handlers;
use super::{Context, DeviceId, HostSpan, Kernel, Mem, Result};

owner!(Queue, clReleaseCommandQueue);

impl Queue {
    pub fn new(context: &Context, device: DeviceId) -> Result<Self> {
        // SAFETY: both handles are live.
        keeping_signal_handlers(|| unsafe { create!(clCreateCommandQueue(context.0, device.0, 0)).map(Self) })
    }

    /// # Safety
    /// `raw` must be a live `cl_command_queue`.
    pub unsafe fn retain(raw: *mut c_void) -> Result<Self> {
        // SAFETY: the caller vouches for the handle.
        unsafe { call!(clRetainCommandQueue(raw)).map(|()| Self(raw)) }
    }

    pub fn raw(&self) -> *mut c_void {
        self.0
    }

    pub fn context_and_device(&self) -> Result<(Context, DeviceId)> {
        // SAFETY: both properties are handles, which the queue keeps alive.
        unsafe {
            let handle = |name| property!(usize, clGetCommandQueueInfo(self.0, name));
            let device = DeviceId(handle(CL_QUEUE_DEVICE)? as *mut c_void);
            let context = handle(CL_QUEUE_CONTEXT)? as *mut c_void;
            call!(clRetainContext(context)).map(|()| (Context(context), device))
        }
    }

    pub fn is_in_order(&self) -> Result<bool> {
        // SAFETY: the property is a bit field.
        let properties = unsafe { property!(u64, clGetCommandQueueInfo(self.0, CL_QUEUE_PROPERTIES))? };
        Ok(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0)
    }

    pub fn launch(&self, kernel: &Kernel, groups: usize, group_size: usize) -> Result<()> {
        let items = groups * group_size;
        // SAFETY: the sizes outlive the call. That a kernel stays inside its buffers rests on the
        // checks that every operation makes of its views.
        unsafe {
            call!(clEnqueueNDRangeKernel(
                self.0,
                kernel.0,
                1,
                null(),
                &raw const items,
                &raw const group_size,
                0,
                null(),
                null_mut()
            ))
        }
    }

    /// Waits until the bytes have arrived.
    pub fn read(&self, buffer: &Mem, offset: usize, into: HostSpan) -> Result<()> {
        // SAFETY: the read is blocking, and the runtime checks the buffer's bounds.
        unsafe {
            call!(clEnqueueReadBuffer(
                self.0,
                buffer.0,
                CL_BLOCKING,
                offset,
                into.len(),
                into.pointer(),
                0,
                null(),
                null_mut()
            ))
        }
    }

    /// Waits until the bytes have been taken.
    pub fn write(&self, buffer: &Mem, offset: usize, from: HostSpan) -> Result<()> {
        // SAFETY: the write is blocking, and the runtime checks the buffer's bounds.
        unsafe {
            call!(clEnqueueWriteBuffer(
                self.0,
                buffer.0,
                CL_BLOCKING,
                offset,
                from.len(),
                from.pointer(),
                0,
                null(),
                null_mut()
            ))
        }
    }

    pub fn flush(&self) -> Result<()> {
        // SAFETY: the handle is live.
        unsafe { call!(clFlush(self.0)) }
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the handle is live.
        unsafe { call!(clFinish(self.0)) }
    }
}
