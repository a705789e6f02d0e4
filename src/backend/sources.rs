//! The text of each program, as the build script has assembled it.

use crate::kernel::catalogue;
use crate::kernel::declare::ParameterBlock;
use crate::kernel::program::{Program, same_name};

pub struct Source {
    pub text: &'static str,
    /// The name of each kernel's parameter block, and its own.
    pub kernels: &'static [(&'static str, &'static str)],
}

pub static SOURCES: &[Source] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// Where a program is in `SOURCES`.
pub fn number_of(program: &'static Program) -> usize {
    catalogue::PROGRAMS.iter().position(|&known| std::ptr::eq(known, program)).expect("a program of the catalogue")
}

impl Source {
    /// The kernel that takes this block. No other is ever given it.
    pub fn kernel_for(&self, block: &dyn ParameterBlock) -> usize {
        let name = block.kind().name();
        self.kernels.iter().position(|kernel| same_name(kernel.0, name)).expect("a block of the program")
    }
}

/// Compressed, by program and variant; or the reason that there is none.
pub static PTX: Result<&[&[&[u8]]], &str> = include!(concat!(env!("OUT_DIR"), "/ptx.rs"));
