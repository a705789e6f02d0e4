//! Compiles the gpu profile of every program for CUDA, and writes the table of its modules.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use crate::clang::{Clang, unit};
use crate::compress::compress;
use crate::kernel::program::{CUDA, Profile};
use crate::source::Source;

/// The driver compiles this for an sm_75 and for any later card. It reduces strength itself, where
/// Clang would keep an address in registers for every access of a loop.
const FLAGS: &str = "-w --target=nvptx64-nvidia-cuda -S -march=sm_75 -Xclang -target-feature -Xclang +ptx63 \
    -O3 -mllvm -disable-lsr -fno-jump-tables";

/// Gives the Rust expression of the table, or of the reason that there is none.
pub fn compile(sources: &[Source], clang: Option<&Clang>, out: &Path) -> Result<String, Box<dyn Error>> {
    let Some(clang) = clang.filter(|_| env::var_os("CARGO_FEATURE_CUDA").is_some()) else {
        return Ok(r#"Err("rowcl was built without Clang, or without the feature `cuda`")"#.into());
    };
    let (mut batch, mut table, mut listing) = (clang.batch(Vec::new(), FLAGS), String::new(), String::new());
    for source in sources {
        let text = source.for_opencl();
        table += "&[";
        for variant in source.program.variants(Profile::Gpu) {
            let name = format!("{}_{}.lzma", source.program.name, variant.number);
            let module = batch.add(&name, &unit("cuda.cl", variant, CUDA, &text)?)?;
            writeln!(table, "include_bytes!({module:?}),")?;
            writeln!(listing, "{}", module.display())?;
        }
        table += "],\n";
    }
    batch.compile(|ptx| compress(&kernels_alone(&ptx)))?;
    fs::write(out.join("kernels/modules.txt"), listing)?;
    Ok(format!("Ok(&[{table}])"))
}

/// From Clang 21 on each kernel also comes as a function, which nothing calls.
fn kernels_alone(ptx: &[u8]) -> Vec<u8> {
    let (mut kept, mut in_function) = (Vec::new(), false);
    for line in ptx.split_inclusive(|&byte| byte == b'\n') {
        in_function |= line.starts_with(b".visible .func");
        if !in_function {
            kept.extend(line);
        }
        in_function &= !line.starts_with(b"}");
    }
    kept
}
