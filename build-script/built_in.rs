//! Compiles the cpu profile of every program, and writes the table of its entry points.

use std::env;
use std::error::Error;
use std::fmt::Write;

use crate::clang::{Clang, unit};
use crate::kernel::program::{Dialect, Profile};
use crate::source::Source;

const DIALECT: Dialect = Dialect { builtins: true, ..Dialect::plain(Profile::Cpu, 1) };

/// `backend/host/kernels.rs` looks for the same features. Clang would turn conditional moves back
/// into branches, which a search of random data cannot predict.
const AVX2: &str = "-mavx2 -mfma -mf16c -mbmi -mbmi2 -mlzcnt -mpopcnt -mtune=skylake -mllvm -x86-cmov-converter=false";
const AVX512: &str = "-mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512";

/// Gives the Rust expression of the table, or of the reason that there is none.
pub fn compile(sources: &[Source], clang: Option<&Clang>) -> Result<String, Box<dyn Error>> {
    if env::var_os("CARGO_FEATURE_HOST").is_none() {
        return Ok(r#"Err("it was built without the feature `host`")"#.into());
    }
    let leave_out = |reason: &str| {
        println!("cargo:warning=rowcl will have no built-in device: {reason}");
        Ok(format!("Err({reason:?})"))
    };
    let instruction_sets = match env::var("CARGO_CFG_TARGET_ARCH")?.as_str() {
        "x86_64" => vec![AVX2.to_owned(), format!("{AVX2} {AVX512}")],
        "aarch64" => vec![String::new()],
        _ => return leave_out("it was built for a processor other than x86-64 and aarch64"),
    };
    let Some(clang) = clang else {
        return leave_out("it was built without Clang 15 or later; install that, or set CLANG_PATH, and rebuild");
    };
    let batch = |flags: &String| clang.batch(clang.host_flags(cc::Build::new().opt_level(2)), flags);
    let mut sets: Vec<_> = instruction_sets.iter().map(batch).collect();

    let (mut imports, mut table, mut archive) = (String::new(), String::new(), cc::Build::new());
    for source in sources {
        table += "&[";
        for variant in source.program.variants(Profile::Cpu) {
            let widest = if source.program.avx512.contains(&variant.dtype) { sets.len() - 1 } else { 0 };
            let stem = |set| format!("rowclk{set}_{}_{}", source.program.name, variant.number);
            for (set, batch) in sets.iter_mut().enumerate().take(widest + 1) {
                let text = unit("built_in.cl", variant, DIALECT, &source.text)? + &entries(source, &stem(set));
                archive.object(batch.add(&(stem(set) + ".o"), &text)?);
                for kernel in &source.kernels {
                    writeln!(imports, "fn {}_{}(block: *const u8, group: i64);", stem(set), kernel.name)?;
                }
            }
            let entries = source.kernels.iter().map(|kernel| [0, widest].map(|set| stem(set) + "_" + &kernel.name));
            writeln!(
                table,
                "&[{}],",
                entries.map(|pair| format!("[{}]", pair.join(", "))).collect::<Vec<_>>().join(", ")
            )?;
        }
        table += "],\n";
    }
    sets.into_iter().try_for_each(|batch| batch.compile(Ok))?;
    archive.compiler(&clang.path).try_compile("rowcl_kernels")?;
    Ok(format!("{{ unsafe extern \"C\" {{\n{imports}}}\nOk(&[{table}]) }}"))
}

/// A C function for each kernel.
fn entries(source: &Source, stem: &str) -> String {
    let each = source.kernels.iter().map(|kernel| {
        let (name, block, size) = (&kernel.name, kernel.block.name(), kernel.block_size);
        format!(
            "_Static_assert(sizeof({block}) == {size}, \"as in Rust\");\n\
             void {stem}_{name}(const {block} *restrict p, long group) {{ {name}(p, group); }}\n"
        )
    });
    each.collect()
}
