//! Owners of one reference to an OpenCL object.

use std::ffi::c_void;

use super::api::call;
use crate::error::Result;

macro_rules! owners {
    ($($name:ident: $release:ident),+) => {$(
        #[derive(Debug)]
        pub struct $name(pub(super) *mut c_void);

        // SAFETY: OpenCL objects may be used from any thread. The exception, setting a kernel's
        // arguments, is done under a lock.
        unsafe impl Send for $name {}
        // SAFETY: as for Send.
        unsafe impl Sync for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this gives up the one reference that the owner holds.
                let release = || unsafe { call!($release(self.0)) };
                // It fails in a forked child, among others, and leaves nothing to be done about it.
                let _: Result<()> = release();
            }
        }
    )+};
}

owners!(
    Context: clReleaseContext,
    CommandQueue: clReleaseCommandQueue,
    Mem: clReleaseMemObject,
    Program: clReleaseProgram,
    Kernel: clReleaseKernel,
    Event: clReleaseEvent
);
