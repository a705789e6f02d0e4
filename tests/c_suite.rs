//! Builds the C suite into `build/ctest`, and runs it on the default device.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn run(command: &mut Command) {
    assert!(command.current_dir(ROOT).status().unwrap().success(), "{command:?} failed");
}

fn compiler(output: &Path) -> Command {
    let target = env!("ROWCL_TARGET");
    let mut build = cc::Build::new();
    build.target(target).host(target).opt_level(2).debug(true).cargo_metadata(false);
    // The oracles must round after every step, as the kernels do.
    build.std("gnu11").flag("-ffp-contract=off").warnings_into_errors(true).include("include");
    let mut command = build.get_compiler().to_command();
    command.arg("-o").arg(output).arg("-Wl,-rpath,$ORIGIN");
    command
}

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let (root, folder) = (Path::new(ROOT), Path::new(ROOT).join("build/ctest"));
    // `cargo test` does not build a crate's shared library.
    run(Command::new(env!("CARGO")).args(["build", "--release", "--target-dir", "target"]));
    std::fs::create_dir_all(&folder).unwrap();
    let (library, spy) = (folder.join("librowcl.so.1"), folder.join("libspy.so"));
    std::fs::copy(root.join("target/release/librowcl.so"), &library).unwrap();

    let mut suite = compiler(&folder.join("suite"));
    let files = std::fs::read_dir(root.join("ctest")).unwrap();
    for path in files.map(|entry| entry.unwrap().path()).collect::<BTreeSet<_>>() {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("c") => _ = suite.arg(path),
            Some("txt") => _ = std::fs::copy(&path, folder.join(path.file_name().unwrap())).unwrap(),
            _ => {}
        }
    }
    run(suite.arg(&library).args(["-lm", "-pthread"]));
    run(compiler(&spy).args(["-shared", "ctest/spied/spy.c", "-lOpenCL", "-ldl"]));
    let sources =
        ["harness", "arrays", "numbers", "spied/resources", "spied/interop"].map(|name| format!("ctest/{name}.c"));
    run(compiler(&folder.join("spied")).args(sources).args([&library, &spy]).arg("-lm"));
    folder
});

fn passes_in(profile: &str) {
    // Compiling is nearly all of the time, and each type multiplies it.
    let types = std::env::var_os("EVERY_TYPE").is_none().then_some("--f32");
    for memory in ["auto", "copy"] {
        let mut suite = Command::new(FOLDER.join("suite"));
        run(suite.args(types).env("ROWCL_PROFILE", profile).env("ROWCL_HOST_MEMORY", memory));
    }
    let mut spied = Command::new(FOLDER.join("spied"));
    run(spied.env("ROWCL_PROFILE", profile).env("OPENCL_DYLIB_PATH", FOLDER.join("libspy.so")));
}

#[test]
#[ignore = "a step of `make conformance` and `make bundle`, not a test"]
fn build() {
    LazyLock::force(&FOLDER);
}

#[test]
fn the_gpu_profile_passes() {
    passes_in("gpu");
}

#[test]
fn the_cpu_profile_passes() {
    passes_in("cpu");
    let mut streaming = Command::new(FOLDER.join("suite"));
    streaming.args(["--f32", "--except", "guest.c", "devices_are_found"]).env("ROWCL_PROFILE", "cpu");
    run(streaming.env("SPY_NO_CACHE", "1").env("OPENCL_DYLIB_PATH", FOLDER.join("libspy.so")));
}

#[test]
fn without_opencl_the_library_loads_and_says_what_to_install() {
    // Empty files hide the system's loader, and make a folder without drivers.
    let hiding = Path::new(env!("CARGO_TARGET_TMPDIR")).join("no-opencl");
    std::fs::create_dir_all(&hiding).unwrap();
    for name in ["libOpenCL.so", "libOpenCL.so.1"] {
        std::fs::write(hiding.join(name), "").unwrap();
    }
    for (variable, cause) in [("LD_LIBRARY_PATH", "loader"), ("OCL_ICD_VENDORS", "driver")] {
        let output = Command::new(FOLDER.join("suite")).env(variable, &hiding).output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.code() == Some(1) && text.contains(cause) && text.contains("pocl-opencl-icd"), "{text}");
    }
}
