//! The text of each program, as the build script has assembled it.

use std::io::Read;

use lzma_rust2::LzmaReader;

use crate::kernel::catalogue;
use crate::kernel::declare::ParameterBlock;
use crate::kernel::program::{Program, same_name};

pub struct Source {
    /// Compressed.
    pub text: &'static [u8],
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

/// The text of a source or of a module.
pub fn decompress(compressed: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    let read =
        LzmaReader::new_mem_limit(compressed, u32::MAX, None).and_then(|mut reader| reader.read_to_end(&mut text));
    read.expect("the build script has written whole texts");
    text
}
