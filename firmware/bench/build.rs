//! Chooses the memory map of the emulated board that has this core.

fn main() {
    let target = std::env::var("TARGET").unwrap();
    let cpu = match target.split('-').next() {
        Some("thumbv6m") => "m0",
        Some("thumbv8m.main") => "m33",
        _ => "m4",
    };
    println!("cargo::rustc-link-search={}/{cpu}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-link-arg=-Tlink.x");
    println!("cargo::rerun-if-changed={cpu}");
}
