//! Generates the kernels' side of `src/kernel`, and compiles them for the built-in device and CUDA.

mod built_in;
mod clang;
mod compress;
#[allow(dead_code)] // Most of it is for the library.
#[path = "../src/kernel/mod.rs"]
mod kernel;
mod opencl_c;
mod ptx;
mod source;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use compress::compress;
use kernel::catalogue;
use kernel::program::{Dialect, Profile};
use source::Source;

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let sources = catalogue::PROGRAMS.into_iter().map(Source::assemble).collect::<Result<Vec<_>, _>>()?;
    write_opencl_sources(&sources, &out)?;
    let clang = clang::Clang::find(&out)?;
    fs::write(out.join("built_in.rs"), built_in::compile(&sources, clang.as_ref())?)?;
    fs::write(out.join("ptx.rs"), ptx::compile(&sources, clang.as_ref(), &out)?)?;

    // Cargo does not name a cdylib after its ABI. And the pool's threads outlive a `dlclose`.
    // Cargo would hand a `cdylib-link-arg` on to dependents, which the loader would take for rowcl.
    match env::var("CARGO_CFG_TARGET_OS")?.as_str() {
        "linux" => println!("cargo:rustc-link-arg=-Wl,-soname,librowcl.so.1,-z,nodelete"),
        "macos" => println!("cargo:rustc-cdylib-link-arg=-Wl,-install_name,@rpath/librowcl.dylib"),
        _ => {}
    }
    // The C suite is compiled with `cc`, which asks for this.
    println!("cargo:rustc-env=ROWCL_TARGET={}", env::var("TARGET")?);
    println!("cargo:rerun-if-changed=kernels-cl");
    Ok(())
}

/// Also lists every variant with its kernels, for the conformance checks to compile and tick off.
fn write_opencl_sources(sources: &[Source], out: &Path) -> Result<(), Box<dyn Error>> {
    let folder = out.join("kernels");
    fs::create_dir_all(&folder)?;
    let (mut listing, mut variants) = (String::from("&[\n"), String::new());
    for source in sources {
        let path = folder.join(source.program.name).with_extension("cl");
        let text = source.for_opencl();
        fs::write(&path, &text)?;
        let compressed = path.with_extension("lzma");
        fs::write(&compressed, compress(text.as_bytes())?)?;
        let kernels: Vec<_> = source.kernels.iter().map(|kernel| (kernel.block.name(), &kernel.name)).collect();
        writeln!(listing, "Source {{ text: include_bytes!({compressed:?}), kernels: &{kernels:?} }},")?;
        for dialect in [Dialect::plain(Profile::Gpu, 256), Dialect::plain(Profile::Cpu, 1)] {
            for variant in source.program.variants(dialect.profile) {
                let names: Vec<_> = kernels.iter().map(|kernel| kernel.1.as_str()).collect();
                writeln!(
                    variants,
                    "{} -D{}",
                    names.join(" "),
                    [&variant.defines()[..], &dialect.defines()].concat().join(" -D")
                )?;
            }
        }
    }
    fs::write(folder.join("variants.txt"), variants)?;
    Ok(fs::write(out.join("sources.rs"), listing + "]")?)
}
