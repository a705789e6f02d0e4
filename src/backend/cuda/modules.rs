//! The PTX of each variant, which the driver compiles at its first use.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{CStr, CString};
use std::sync::{Arc, Mutex};

use super::api::*;
use super::card::{Made, Owned, Primary};
use crate::backend::interface::Launch;
use crate::backend::process::lock;
use crate::backend::sources::{self, PTX, SOURCES};
use crate::error::Result;

struct Module {
    /// In the order of the source's kernels.
    functions: Vec<Handle>,
    _loaded: Owned,
}

#[derive(Default)]
pub struct Modules(Mutex<HashMap<(usize, usize), Module>>);

impl Modules {
    /// The context must be current.
    pub fn function(&self, primary: &Arc<Primary>, Launch { variant, block, .. }: Launch) -> Result<Handle> {
        let program = sources::number_of(variant.program);
        let kernel = SOURCES[program].kernel_for(block);
        Ok(match lock(&self.0).entry((program, variant.number)) {
            Entry::Occupied(entry) => entry.get().functions[kernel],
            Entry::Vacant(entry) => entry.insert(load(primary, program, variant.number)?).functions[kernel],
        })
    }
}

fn load(primary: &Arc<Primary>, program: usize, variant: usize) -> Result<Module> {
    let packed = PTX.expect("cards are listed only with PTX")[program][variant];
    let text = CString::new(sources::decompress(packed)).expect("text");
    let mut log = [0u8; 2048];
    let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().expose_provenance(), log.len() - 1];
    // SAFETY: the text is terminated, and the log has the size that is given.
    let loaded =
        unsafe { get!(cuModuleLoadDataEx(text.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())) };
    let loaded = loaded.map(|module| primary.own(Made::Module, module));
    let loaded = loaded.map_err(|cause| {
        cause.before(format_args!(". The driver says: {:?}", CStr::from_bytes_until_nul(&log).unwrap_or_default()))
    })?;
    let function = |(_, name): &(&str, &str)| {
        let name = CString::new(*name).expect("a name");
        // SAFETY: the name is terminated.
        unsafe { get!(cuModuleGetFunction(loaded.handle, name.as_ptr())) }
    };
    let functions = SOURCES[program].kernels.iter().map(function).collect::<Result<_>>()?;
    Ok(Module { functions, _loaded: loaded })
}
