//! Programs and libraries from the system's package manager.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::{announce, on_path};

/// A Debian package, and how to tell on any system that its contents are there.
pub struct Package {
    name: &'static str,
    megabytes: u32,
    provides: Provides,
}

enum Provides {
    Program(&'static str),
    /// A compiler, and a library that it must find.
    Library(&'static str, &'static str),
}
use Provides::{Library, Program};

const fn package(name: &'static str, megabytes: u32, provides: Provides) -> Package {
    Package { name, megabytes, provides }
}

pub const QEMU: &[Package] = &[
    package("qemu-system-arm", 25, Program("qemu-system-arm")),
    package("qemu-system-misc", 60, Program("qemu-system-riscv32")),
];

pub const ARM_LINUX: &[Package] = &[
    package("qemu-user", 13, Program("qemu-aarch64")),
    package("gcc-aarch64-linux-gnu", 30, Program("aarch64-linux-gnu-gcc")),
    package("libc6-dev-arm64-cross", 3, Library("aarch64-linux-gnu-gcc", "crt1.o")),
];

pub const C_TOOLS: &[Package] = &[
    package("gcc-arm-none-eabi", 55, Program("arm-none-eabi-gcc")),
    package("libnewlib-arm-none-eabi", 45, Library("arm-none-eabi-gcc", "libc.a")),
    package("cmake", 12, Program("cmake")),
    package("g++", 15, Program("g++")),
    package("pkgconf", 1, Program("pkg-config")),
];

pub const DIST: &[Package] = &[package("patchelf", 1, Program("patchelf"))];

pub const PEERS: &[Package] = &[
    package("libstdc++-arm-none-eabi-newlib", 330, Library("arm-none-eabi-gcc", "libstdc++.a")),
    package("libopenblas-dev", 12, Library("cc", "libopenblas.so")),
];

impl Package {
    fn is_installed(&self, sh: &Shell) -> bool {
        match self.provides {
            Program(program) => on_path(program),
            // A compiler prints the bare name of a file that it cannot find.
            Library(compiler, file) => {
                cmd!(sh, "{compiler} -print-file-name={file}").read().is_ok_and(|path| path != file)
            }
        }
    }
}

/// Installs the missing ones of `packages` with apt, or says what to install where there is no apt.
pub fn install(sh: &Shell, packages: &[Package]) -> Result<()> {
    let missing: Vec<_> = packages.iter().filter(|package| !package.is_installed(sh)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = missing.iter().map(|package| package.name).collect();
    ensure!(on_path("apt-get"), "install your system's equivalent of: {}", names.join(", "));
    let megabytes: u32 = missing.iter().map(|package| package.megabytes).sum();
    announce(&names.join(", "), &format!("{megabytes} MB"));
    let as_root = if cmd!(sh, "id -u").read()? == "0" { "env" } else { "sudo" };
    let apt = ["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=600"];
    cmd!(sh, "{as_root} {apt...} update").run()?;
    cmd!(sh, "{as_root} {apt...} install --yes --no-install-recommends {names...}")
        .ignore_stdout()
        .run()?;
    Ok(())
}
