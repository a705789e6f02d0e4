//! OpenCL 1.2, loaded at run time, behind owners that never panic.

mod api;
mod devices;
mod handles;
mod programs;
mod queue;
mod signals;

pub use api::check_process;
pub use devices::{DeviceId, all_devices};
pub use queue::{Adopted, OpenCl, Queue};
