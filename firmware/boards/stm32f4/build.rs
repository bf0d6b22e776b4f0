//! Gives the linker this board's memory map.

fn main() {
    // A shared target folder can outlive the checkout that first built into it.
    let folder = std::env::var("OUT_DIR").unwrap();
    std::fs::write(format!("{folder}/memory.x"), include_str!("memory.x")).unwrap();
    println!("cargo::rustc-link-search={folder}");
    println!("cargo::rustc-link-arg=-Tlink.x");
    println!("cargo::rerun-if-changed=memory.x");
}
