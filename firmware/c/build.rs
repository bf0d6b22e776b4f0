//! With the `generate-header` feature, writes the header from the source.

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed=include");
    println!("cargo::rerun-if-changed=cbindgen.toml");
    #[cfg(feature = "generate-header")]
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file("cbindgen.toml").unwrap())
        .with_src("src/lib.rs")
        .generate()
        .unwrap()
        .write_to_file("include/haltere.h");
}
