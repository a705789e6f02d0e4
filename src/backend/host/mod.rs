//! The built-in device: the cpu profile, compiled with the library and run on the host's threads.

mod cores;
mod device;
mod kernels;
mod lender;
mod memory;
mod pool;
mod threads;

pub use device::Host;
pub use lender::{ThreadPool, lend_threads};
pub use threads::{Limit, MOST_THREADS};
