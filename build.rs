//! Names the shared library after its ABI, which Cargo does not do for a cdylib.

fn main() {
    let variable = |name| std::env::var(name).expect("Cargo sets this for build scripts");
    match variable("CARGO_CFG_TARGET_OS").as_str() {
        "linux" => println!("cargo:rustc-cdylib-link-arg=-Wl,-soname,librowcl.so.1"),
        "macos" => println!("cargo:rustc-cdylib-link-arg=-Wl,-install_name,@rpath/librowcl.dylib"),
        _ => {}
    }
    // The C suite is compiled with `cc`, which asks for these.
    println!("cargo:rustc-env=ROWCL_TARGET={}", variable("TARGET"));
    println!("cargo:rerun-if-changed=build.rs");
}
