//! A virtual environment with the Python references, linters and peers.

use anyhow::Result;
use xshell::{Shell, cmd};

use super::{announce, cache, link_tool};

/// The interpreter, from the checkout's root.
pub const PYTHON: &str = ".tools/python/bin/python";

/// Packages that are installed together.
pub struct Group {
    requirements: &'static [&'static str],
    size: &'static str,
}

pub const REFERENCES: Group = Group {
    requirements: &[
        "onnx==1.24.0",
        "onnxruntime==1.32.0",
        "gymnasium==1.4.0",
        "tensorboard==2.22.0",
        "ruff==0.17.8",
        "mypy==2.5.0",
        "pytest==9.2.0",
    ],
    size: "100 MB",
};

pub const EXPORTERS: Group = Group {
    requirements: &[
        "torch==2.16.0",
        "stable-baselines3==2.9.2",
        "sb3-contrib==2.9.2",
        "rsl-rl-lib==6.1.0",
        "onnxscript",
    ],
    size: "3 GB",
};

pub const WHEEL: Group =
    Group { requirements: &["maturin==1.17.3", "ziglang==0.15.2"], size: "100 MB" };

pub const RAY: Group = Group { requirements: &["ray[tune]==2.61.0"], size: "150 MB" };

pub const MUJOCO: Group = Group { requirements: &["mujoco==4.2.0"], size: "30 MB" };

pub const PHYSICS: Group =
    Group { requirements: &["gymnasium[mujoco,box2d]==1.4.0"], size: "100 MB" };

/// Installs `group` into `.tools/python`, creating that first if need be.
pub fn install(sh: &Shell, group: &Group) -> Result<()> {
    if !sh.path_exists(PYTHON) {
        let folder = cache()?.join("python");
        if !folder.join("bin/pip").exists() {
            cmd!(sh, "python3 -m venv {folder}").run()?;
        }
        link_tool(sh, "python", &folder)?;
    }
    let requirements = group.requirements;
    let satisfied = cmd!(sh, "{PYTHON} -m pip install --no-index --dry-run {requirements...}");
    if satisfied.quiet().ignore_stdout().ignore_stderr().run().is_err() {
        announce(&requirements.join(", "), group.size);
        cmd!(sh, "{PYTHON} -m pip install --quiet {requirements...}").run()?;
    }
    Ok(())
}

/// Puts another version of a package in `.tools/NAME`, for a test's `PYTHONPATH`.
pub fn install_apart(sh: &Shell, name: &str, requirement: &str) -> Result<()> {
    if sh.read_dir(format!(".tools/{name}")).is_ok_and(|files| !files.is_empty()) {
        return Ok(());
    }
    let folder = cache()?.join(name);
    announce(requirement, "1 MB");
    cmd!(sh, "{PYTHON} -m pip install --quiet --upgrade --no-deps --target {folder} {requirement}")
        .run()?;
    link_tool(sh, name, &folder)
}
