//! Runs Clang on kernels, and keeps what it makes for later builds.

use std::collections::hash_map::DefaultHasher;
use std::error::Error;
use std::ffi::OsString;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs, io, thread};

use crate::kernel::program::{Dialect, Variant};

const OPENCL_C: &str = "-xcl -cl-std=CL1.2 -cl-no-stdinc -Xclang -cl-ext=+cl_khr_fp64,+cl_khr_fp16 \
    -ffp-contract=off -fno-strict-aliasing -fno-stack-protector";

pub struct Clang {
    pub path: String,
    version: String,
    out: PathBuf,
    cache: PathBuf,
}

impl Clang {
    /// One that is new enough.
    pub fn find(out: &Path) -> io::Result<Option<Self>> {
        println!("cargo:rerun-if-env-changed=CLANG_PATH");
        println!("cargo:rerun-if-env-changed=ROWCL_OBJECT_CACHE");
        let cache = env::var_os("ROWCL_OBJECT_CACHE").map_or(out.join("cache"), PathBuf::from);
        fs::create_dir_all(&cache)?;
        let usual = || ["clang".to_owned()].into_iter().chain((15..30).rev().map(|n| format!("clang-{n}"))).collect();
        let found = env::var("CLANG_PATH").map_or_else(|_| usual(), |path| vec![path]).into_iter().find_map(|path| {
            let version = String::from_utf8(Command::new(&path).arg("-dumpversion").output().ok()?.stdout).ok()?;
            let is_new = version.split('.').next()?.parse::<u32>().ok()? >= 15;
            is_new.then(|| Self { path, version, out: out.into(), cache: cache.clone() })
        });
        if found.is_none() {
            // A file that never exists, so that the next build looks again.
            println!("cargo:rerun-if-changed={}", out.join("no-clang").display());
        }
        Ok(found)
    }

    /// The flags that `cc` has for the host's code, with those of the environment.
    pub fn host_flags(&self, build: &mut cc::Build) -> Vec<OsString> {
        // The same results serve every Cargo profile.
        build.compiler(&self.path).debug(false).force_frame_pointer(false).inherit_rustflags(false);
        build.warnings(false).get_compiler().args().to_vec()
    }

    pub fn batch(&self, mut flags: Vec<OsString>, more: &str) -> Batch<'_> {
        flags.extend(OPENCL_C.split_whitespace().chain(more.split_whitespace()).map(OsString::from));
        Batch { clang: self, flags, stale: Vec::new() }
    }
}

/// The text of one variant, after `bare.cl` and the target's own file.
pub fn unit(target: &str, variant: Variant, dialect: Dialect, source: &str) -> io::Result<String> {
    let define = |name: &String| format!("#define {}\n", name.replace('=', " "));
    let mut text: String = variant.defines().iter().chain(&dialect.defines()).map(define).collect();
    for file in ["bare.cl", target] {
        text += &format!("#line 1 \"{file}\"\n{}", fs::read_to_string(format!("kernels-cl/{file}"))?);
    }
    Ok(text + source)
}

/// Turns what Clang has written into the result.
type Finish = fn(Vec<u8>) -> io::Result<Vec<u8>>;

/// Units that are compiled alike.
pub struct Batch<'a> {
    clang: &'a Clang,
    flags: Vec<OsString>,
    /// Sources that have no result in the cache yet, and where that goes.
    stale: Vec<(PathBuf, PathBuf)>,
}

impl Batch<'_> {
    /// Gives where its result will be.
    pub fn add(&mut self, name: &str, text: &str) -> io::Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        (&self.clang.version, &self.flags, text).hash(&mut hasher);
        let result = self.clang.cache.join(format!("{:016x}-{name}", hasher.finish()));
        if !result.exists() {
            let path = self.clang.out.join(name).with_extension("cl");
            fs::write(&path, text)?;
            self.stale.push((path, result.clone()));
        }
        Ok(result)
    }

    /// `cc` cannot do the running: it would give a card's code the host's CFLAGS.
    pub fn compile(self, finish: Finish) -> Result<(), Box<dyn Error>> {
        let (jobs, left) = (env::var("NUM_JOBS")?.parse()?, Mutex::new(self.stale.iter()));
        let next = || left.lock().expect("no job panics").next();
        let work = || std::iter::from_fn(next).try_for_each(|(source, result)| self.make(source, result, finish));
        thread::scope(|scope| {
            let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
            Ok(workers.into_iter().try_for_each(|worker| worker.join().expect("no job panics"))?)
        })
    }

    fn make(&self, source: &Path, result: &Path, finish: Finish) -> io::Result<()> {
        // Other builds may share the cache, and must never see half a file.
        let partial = result.with_extension(std::process::id().to_string());
        if !Command::new(&self.clang.path)
            .args(&self.flags)
            .arg("-o")
            .arg(&partial)
            .arg("-c")
            .arg(source)
            .status()?
            .success()
        {
            return Err(io::Error::other(format!("Clang could not compile {}", source.display())));
        }
        fs::write(&partial, finish(fs::read(&partial)?)?)?;
        fs::rename(partial, result)
    }
}
