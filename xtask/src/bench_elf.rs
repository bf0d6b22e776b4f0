//! Firmware that calls `policy_step` once a row, for `tools/m4-cycles` to price.
//!
//! The firmware is built once. Each image and its rows then go into a section of a copy.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use xshell::{Shell, cmd};

use crate::firmware;

/// A core that the benchmark firmware runs on.
#[derive(Clone, Copy, ValueEnum)]
pub enum Cpu {
    /// QEMU's `mps2-an386`.
    M4,
    /// QEMU's `microbit`.
    M0,
    /// QEMU's `mps2-an505`.
    M33,
}

#[derive(Args)]
pub struct Options {
    /// A policy image, from `haltere compile`
    pub image: PathBuf,
    /// One row of numbers a step, in the policy's order, under an optional header
    pub observations: PathBuf,
    #[arg(long, value_enum, default_value = "m4")]
    pub cpu: Cpu,
    /// The ELF file to write
    #[arg(short, long)]
    pub output: PathBuf,
    /// Build the runtime with only these features
    #[arg(long, value_delimiter = ',', num_args = 0..)]
    pub features: Option<Vec<String>>,
    /// Which program of firmware/bench to build
    #[arg(long, default_value = "policy-step")]
    pub program: String,
}

pub fn build(sh: &Shell, options: &Options) -> Result<()> {
    let target = match options.cpu {
        Cpu::M4 => firmware::M4,
        Cpu::M0 => firmware::M0,
        Cpu::M33 => firmware::M33,
    };
    let mut arguments =
        vec!["--package=haltere-bench".into(), format!("--bin={}", options.program)];
    if let Some(features) = &options.features {
        arguments.push("--no-default-features".into());
        arguments.extend(features.iter().map(|name| format!("--features=haltere-runtime/{name}")));
    }
    let elf = firmware::build(sh, target, &arguments)?.join(&options.program);

    let image = sh.read_binary_file(&options.image)?;
    let values = read_rows(&options.observations)?;
    let mut input = Vec::new();
    input.extend(u32::try_from(image.len())?.to_le_bytes());
    input.extend(u32::try_from(values.len())?.to_le_bytes());
    input.extend(values.iter().flat_map(|value| value.to_le_bytes()));
    input.extend(image);

    let folder = sh.create_temp_dir()?;
    let section = folder.path().join("input");
    sh.write_file(&section, input)?;
    let output = &options.output;
    cmd!(sh, "arm-none-eabi-objcopy --update-section .bench_input={section} {elf} {output}")
        .quiet()
        .run()?;
    Ok(())
}

fn read_rows(path: &Path) -> Result<Vec<f32>> {
    let context = || format!("cannot read {}", path.display());
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).from_path(path).with_context(context)?;
    let mut values = Vec::new();
    for (index, record) in reader.records().enumerate() {
        let record = record.with_context(context)?;
        match record.iter().map(|cell| cell.trim().parse()).collect::<Result<Vec<f32>, _>>() {
            Ok(row) => values.extend(row),
            Err(_) if index == 0 => {}
            Err(error) => anyhow::bail!("{}, line {}: {error}", path.display(), index + 1),
        }
    }
    Ok(values)
}
