//! Any memory map will do, since this firmware is linked and never run.

fn main() {
    println!("cargo::rustc-link-search={}/../boards/qemu-m4", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-link-arg=-Tlink.x");
}
