//! Chooses the memory map of the emulated board that has this core.

fn main() {
    let target = std::env::var("TARGET").unwrap();
    let cpu = if target.starts_with("thumbv6m") { "m0" } else { "m4" };
    println!("cargo::rustc-link-search={}/{cpu}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-link-arg=-Tlink.x");
    println!("cargo::rerun-if-changed={cpu}");
}
