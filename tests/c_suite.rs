//! Builds the C suite into `build/ctest`, and runs it on the built-in device and under the gpu profile.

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
    // `cargo test` does not build a crate's shared library. This is the Makefile's command, so that it is built once.
    let command = "rustc --release --locked --lib --crate-type cdylib,staticlib --target-dir target";
    run(Command::new(env!("CARGO")).args(command.split(' ')));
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
    let sources = ["harness", "arrays", "numbers", "spied/resources", "spied/interop", "spied/drivers"]
        .map(|name| format!("ctest/{name}.c"));
    run(compiler(&folder.join("spied")).args(sources).args([&library, &spy]).args(["-lOpenCL", "-lm", "-pthread"]));
    folder
});

/// The folder of the stand-in for NVIDIA's driver, which `make` builds.
static STAND_IN: LazyLock<PathBuf> = LazyLock::new(|| Path::new(ROOT).join("build/stand-in"));

fn on_cuda(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env("LD_LIBRARY_PATH", &*STAND_IN).env("ROWCL_DEVICE", "cuda");
    command
}

/// Runs the suite with `arguments`, with host memory used in place and then copied.
fn passes(arguments: &[&str], variables: &[(&str, &str)]) {
    for memory in ["auto", "copy"] {
        let mut suite = Command::new(FOLDER.join("suite"));
        run(suite.args(arguments).envs(variables.iter().copied()).env("ROWCL_HOST_MEMORY", memory));
    }
}

#[test]
#[ignore = "a step of `make conformance` and `make bundle`, not a test"]
fn build() {
    LazyLock::force(&FOLDER);
}

/// Compiling is nearly all of the time, and each type multiplies it. Tests start in the order of
/// their names, and this is the longest.
#[test]
fn a_driver_passes_the_gpu_profile_on_f32() {
    passes(&["--f32", "--except", "built_in.c"], &[("ROWCL_PROFILE", "gpu")]);
}

#[test]
fn the_spied_driver_passes() {
    let mut spied = Command::new(FOLDER.join("spied"));
    spied.env("ROWCL_DEVICE", "Portable Computing Language").env("ROWCL_PROFILE", "gpu");
    run(spied.env("OPENCL_DYLIB_PATH", FOLDER.join("libspy.so")));
}

/// This is the gpu profile too, and needs no compiler. `make conformance` has the longest sums,
/// which take minutes to interpret. A card works on copies of host arrays, so they cannot race there.
#[test]
#[cfg(target_arch = "x86_64")]
fn every_type_passes_on_cuda() {
    let longest_sums = ["two_to_the_25_ones", "overlapping_spans_with_modest_room"];
    run(on_cuda(&FOLDER.join("suite")).args(["--except", "built_in.c", "races.c"]).args(longest_sums));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn cuda_has_a_good_guest() {
    let (program, tools) = (FOLDER.join("guest-of-cuda"), std::env::var("TOOLS").expect("`make test` sets it"));
    let sources = ["harness", "arrays", "numbers", "stand_in/tests"].map(|name| format!("ctest/{name}.c"));
    let mut build = compiler(&program);
    build.args(sources).arg(format!("-isystem{tools}/nvidia/nvidia/cuda_runtime/include"));
    run(build.args([FOLDER.join("librowcl.so.1"), STAND_IN.join("libcuda.so.1")]).args(["-lm", "-pthread"]));
    run(&mut on_cuda(&program));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn avx2_passes_on_a_processor_that_has_more() {
    run(Command::new(FOLDER.join("suite")).env("ROWCL_DEVICE", "host").env("ROWCL_INSTRUCTIONS", "avx2"));
}

/// Empty files hide the system's loader, and make a folder without drivers.
fn hiding_folder() -> String {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("no-opencl");
    std::fs::create_dir_all(&folder).unwrap();
    for name in ["libOpenCL.so", "libOpenCL.so.1"] {
        std::fs::write(folder.join(name), "").unwrap();
    }
    folder.to_str().unwrap().into()
}

#[test]
fn every_type_passes_with_no_opencl_installed() {
    passes(&[], &[("LD_LIBRARY_PATH", &hiding_folder()), ("ROWCL_THREADS", "3")]);
}

#[test]
fn the_built_in_device_is_a_good_guest_beside_opencl() {
    run(Command::new(FOLDER.join("suite")).arg("built_in.c"));
}

#[test]
fn opencl_starts_safely_in_50_fresh_processes() {
    for _ in 0..50 {
        run(Command::new(FOLDER.join("suite")).args(["--child", "threads_that_start_opencl_together_get_one_device"]));
    }
}

#[test]
fn an_empty_path_to_the_loader_means_the_systems() {
    let mut suite = Command::new(FOLDER.join("suite"));
    run(suite.arg("devices_are_found").env("OPENCL_DYLIB_PATH", "").env("ROWCL_DEVICE", "Portable"));
}

#[test]
fn a_build_without_clang_warns_and_then_says_what_to_install() {
    let folder = Path::new(ROOT).join("target/without-clang");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(ROOT).args(["build", "--target-dir"]).arg(&folder).env("CLANG_PATH", "no-such-clang");
    let built = cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").output().unwrap();
    assert!(built.status.success() && String::from_utf8(built.stderr).unwrap().contains("no built-in device"));
    for (variable, cause) in [("LD_LIBRARY_PATH", "loader"), ("OCL_ICD_VENDORS", "driver")] {
        let mut suite = Command::new(FOLDER.join("suite"));
        let output =
            suite.env("LD_PRELOAD", folder.join("debug/librowcl.so")).env(variable, hiding_folder()).output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        let explains = [cause, "without Clang", "pocl-opencl-icd"].iter().all(|part| text.contains(part));
        assert!(output.status.code() == Some(1) && explains, "{text}");
    }
}
