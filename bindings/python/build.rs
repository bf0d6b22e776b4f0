//! Gathers what the wheel holds beside the module: the Gymnasium bridge, and the source that
//! `haltere new` and `haltere install-trainer` build on.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const SOURCE: [&str; 19] = [
    "Cargo.lock",
    "Cargo.toml",
    "README.md",
    "api",
    "bench/host",
    "bindings/python/Cargo.toml",
    "bindings/python/src",
    "compiler",
    "device",
    "docs",
    "envs",
    "firmware",
    "libtorch",
    "runtime",
    "sim",
    "src",
    "templates",
    "trainer",
    "xtask",
];

fn main() -> io::Result<()> {
    let (root, out) =
        (Path::new("../.."), PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()));
    _ = fs::remove_dir_all(out.join("source"));
    for part in SOURCE {
        println!("cargo::rerun-if-changed=../../{part}");
        let is_needed = |entry: &walkdir::DirEntry| {
            !["target", "tests", "__pycache__"].iter().any(|name| entry.file_name() == *name)
        };
        for entry in walkdir::WalkDir::new(root.join(part)).into_iter().filter_entry(is_needed) {
            let entry = entry?;
            if let (true, Ok(path)) = (entry.file_type().is_file(), entry.path().strip_prefix(root))
            {
                let copy = out.join("source").join(path);
                fs::create_dir_all(copy.with_file_name(""))?;
                fs::copy(entry.path(), copy)?;
            }
        }
    }
    fs::copy(root.join("sim/src/gym/bridge.py"), out.join("_bridge.py")).map(drop)
}
