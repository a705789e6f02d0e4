//! The committed header is what cbindgen makes of `src/ffi`.

use std::path::Path;

fn generate(root: &Path) -> String {
    let mut config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    config.after_includes = Some(format!(
        "\n// The version of this header. rowcl_version() gives the library's.\n\
         #define ROWCL_VERSION \"{}\"\n\
         #define ROWCL_VERSION_MAJOR {}\n\
         #define ROWCL_VERSION_MINOR {}\n\
         #define ROWCL_VERSION_PATCH {}",
        env!("CARGO_PKG_VERSION"),
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ));
    // In the order that a reader needs them.
    let files = [
        "status", "dtype", "array", "options", "device", "context", "buffer", "mask", "rows", "sample", "logits",
        "span", "pool", "groups", "scans", "bags", "outputs",
    ];
    let builder = files.iter().fold(cbindgen::Builder::new().with_config(config), |builder, file| {
        builder.with_src(root.join("src/ffi").join(file).with_extension("rs"))
    });
    let mut header = Vec::new();
    builder.generate().unwrap().write(&mut header);
    String::from_utf8(header).unwrap()
}

#[test]
fn the_committed_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (path, header) = (root.join("include/rowcl.h"), generate(root));
    if std::env::var_os("ROWCL_WRITE_HEADER").is_some() {
        std::fs::write(&path, &header).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == header, "include/rowcl.h is stale: run `make header`");
}
