//! Compiles the cpu profile of every program with Clang, and writes the table of its entry points.

use std::collections::hash_map::DefaultHasher;
use std::error::Error;
use std::fmt::Write;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::kernel::program::{Dialect, Profile, Variant};
use crate::source::Source;

const DIALECT: Dialect = Dialect { builtins: true, ..Dialect::plain(Profile::Cpu, 1) };

const OPENCL_C: &str = "-xcl -cl-std=CL1.2 -cl-no-stdinc -Xclang -cl-ext=+cl_khr_fp64,+cl_khr_fp16 \
    -ffp-contract=off -fno-strict-aliasing -fno-stack-protector";

/// `backend/host/kernels.rs` looks for the same features.
const AVX2: &str = "-mavx2 -mfma -mf16c -mbmi -mbmi2 -mlzcnt -mpopcnt -mtune=skylake";
const AVX512: &str = "-mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512";

/// The objects for one instruction set.
struct Objects {
    build: cc::Build,
    /// All that decides an object, besides its source.
    recipe: String,
    /// Sources that have no object in the cache yet, and where that goes.
    stale: Vec<(PathBuf, PathBuf)>,
    all: Vec<PathBuf>,
}

/// Gives the Rust expression of the table, or of the reason that there is none.
pub fn compile(sources: &[Source], out: &Path) -> Result<String, Box<dyn Error>> {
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
    let Some((clang, version)) = find_clang() else {
        // A file that never exists, so that the next build looks again.
        println!("cargo:rerun-if-changed={}", out.join("no-clang").display());
        return leave_out("it was built without Clang 15 or later; install that, or set CLANG_PATH, and rebuild");
    };
    println!("cargo:rerun-if-env-changed=ROWCL_OBJECT_CACHE");
    let cache = env::var_os("ROWCL_OBJECT_CACHE").map_or(out.join("cache"), PathBuf::from);
    fs::create_dir_all(&cache)?;
    let mut sets: Vec<_> = instruction_sets.iter().map(|flags| Objects::new(&clang, &version, flags)).collect();

    let prelude = fs::read_to_string("kernels-cl/built_in.cl")?;
    let (mut imports, mut table) = (String::new(), String::new());
    for source in sources {
        table += "&[";
        for variant in source.program.variants(Profile::Cpu) {
            let widest = if source.program.avx512.contains(&variant.dtype) { sets.len() - 1 } else { 0 };
            let stem = |set| format!("rowclk{set}_{}_{}", source.program.name, variant.number);
            for (set, objects) in sets.iter_mut().enumerate().take(widest + 1) {
                objects.add(&stem(set), &unit(&prelude, source, variant, &stem(set)), out, &cache)?;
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
    let mut archive = cc::Build::new();
    for objects in sets {
        archive.objects(objects.compile()?);
    }
    archive.compiler(clang).try_compile("rowcl_kernels")?;
    Ok(format!("{{ unsafe extern \"C\" {{\n{imports}}}\nOk(&[{table}]) }}"))
}

/// A Clang that is new enough, and what it says of its version.
fn find_clang() -> Option<(String, String)> {
    println!("cargo:rerun-if-env-changed=CLANG_PATH");
    let usual = || ["clang".to_owned()].into_iter().chain((15..30).rev().map(|n| format!("clang-{n}"))).collect();
    env::var("CLANG_PATH").map_or_else(|_| usual(), |path| vec![path]).into_iter().find_map(|clang| {
        let version = String::from_utf8(Command::new(&clang).arg("-dumpversion").output().ok()?.stdout).ok()?;
        (version.split('.').next()?.parse::<u32>().ok()? >= 15).then_some((clang, version))
    })
}

/// One variant, with a C function for each of its kernels.
fn unit(prelude: &str, source: &Source, variant: Variant, stem: &str) -> String {
    let define = |name: &String| format!("#define {}\n", name.replace('=', " "));
    let defines: String = variant.defines().iter().chain(&DIALECT.defines()).map(define).collect();
    let entries = source.kernels.iter().map(|kernel| {
        let (name, block, size) = (&kernel.name, kernel.block.name(), kernel.block_size);
        format!(
            "_Static_assert(sizeof({block}) == {size}, \"as in Rust\");\n\
             void {stem}_{name}(const {block} *restrict p, long group) {{ {name}(p, group); }}\n"
        )
    });
    format!("{defines}#line 1 \"built_in.cl\"\n{prelude}{}{}", source.text, entries.collect::<String>())
}

impl Objects {
    fn new(clang: &str, version: &str, instructions: &str) -> Self {
        let mut build = cc::Build::new();
        // The same objects serve every Cargo profile.
        build.compiler(clang).opt_level(2).debug(false).force_frame_pointer(false).inherit_rustflags(false);
        build.warnings(false).flags(OPENCL_C.split_whitespace()).flags(instructions.split_whitespace());
        let recipe = format!("{version} {:?}", build.get_compiler().args());
        Self { build, recipe, stale: Vec::new(), all: Vec::new() }
    }

    fn add(&mut self, stem: &str, text: &str, out: &Path, cache: &Path) -> std::io::Result<()> {
        let mut hasher = DefaultHasher::new();
        (&self.recipe, text).hash(&mut hasher);
        let object = cache.join(format!("{stem}-{:016x}.o", hasher.finish()));
        if !object.exists() {
            let path = out.join(stem).with_extension("cl");
            fs::write(&path, text)?;
            self.stale.push((path, object.clone()));
        }
        self.all.push(object);
        Ok(())
    }

    fn compile(mut self) -> Result<Vec<PathBuf>, Box<dyn Error>> {
        if !self.stale.is_empty() {
            let fresh = self.build.files(self.stale.iter().map(|(source, _)| source)).try_compile_intermediates()?;
            for (made, (_, object)) in fresh.iter().zip(&self.stale) {
                // Other builds may share the cache, and must never see half an object.
                let partial = object.with_extension(std::process::id().to_string());
                fs::copy(made, &partial)?;
                fs::rename(partial, object)?;
            }
        }
        Ok(self.all)
    }
}
