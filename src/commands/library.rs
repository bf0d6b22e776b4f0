//! `haltere library`: a folder that C or C++ firmware builds on.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use haltere_api::Result;
use haltere_api::library::{
    CPUS, Cpu, FloatAbi, Layout, Libraries, LibraryOptions, Parts, library,
};

use crate::Installation;
use crate::output::watch;
use crate::policy::PolicyOptions;
use crate::task::OptionalTask;

/// Write the C library for a core, with its headers and a policy; it needs no Rust
#[derive(clap::Args)]
#[command(after_help = "Examples:
  haltere library policy.onnx --cpu cortex-m4 -o haltere
  haltere library policy.hlt --cpu cortex-m33 --float-abi softfp --for arduino -o libraries/haltere
  haltere library --cpu host -o haltere")]
pub struct Args {
    /// An image or an ONNX file, for policy.h
    policy: Option<PathBuf>,
    /// The core, by GCC's name
    #[arg(long, required_unless_present = "prebuild", ignore_case = true,
        value_parser = choice(CPUS.iter().map(|cpu| (cpu.name, cpu))))]
    cpu: Option<&'static Cpu>,
    /// As GCC's -mfloat-abi [default: hard, where the core may have an FPU]
    #[arg(long, value_name = "ABI", ignore_case = true,
        value_parser = choice([("soft", FloatAbi::Soft), ("softfp", FloatAbi::Softfp), ("hard", FloatAbi::Hard)]))]
    float_abi: Option<FloatAbi>,
    /// The folder's layout; arduino suits PlatformIO too
    #[arg(long = "for", value_name = "SYSTEM", default_value = "cmake", ignore_case = true,
        value_parser = choice([("cmake", Layout::Cmake), ("arduino", Layout::Arduino)]))]
    layout: Layout,
    /// The policies that it can run; choose all for firmware that takes updates [default: the least
    /// that runs POLICY]
    #[arg(long, ignore_case = true, value_parser = choice(Parts::EACH.map(|it| (it.name(), it))))]
    parts: Option<Parts>,
    /// The folder to write
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// The haltere checkout whose libraries it uses [default: the one installed with this program]
    #[arg(long, value_name = "DIR", default_value_os_t = Installation::current().source.clone(), hide_default_value = true)]
    source: PathBuf,
    /// Build every library into the source, working in DIR
    #[arg(long, hide = true, conflicts_with = "cpu")]
    prebuild: bool,
    #[command(flatten)]
    task: OptionalTask,
    #[command(flatten)]
    options: PolicyOptions,
}

fn choice<T: Copy + Send + Sync + 'static>(
    values: impl IntoIterator<Item = (&'static str, T)>,
) -> impl TypedValueParser<Value = T> {
    let values = Vec::from_iter(values);
    PossibleValuesParser::new(values.iter().map(|(name, _)| *name)).try_map(move |text| {
        values
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(&text))
            .map(|it| it.1)
            .ok_or("no such value")
    })
}

pub fn run(args: Args) -> Result<()> {
    let Some(cpu) = args.cpu else {
        return Libraries { source: args.source, cache: args.out }.prebuild(watch());
    };
    // A prebuilt library needs no cache, and a build server may have no home.
    let cache = haltere_libtorch::cache().unwrap_or_else(|_| args.out.join(".build"));
    let libraries = Libraries { source: args.source, cache };
    let policy = args.options.load_if_given(args.policy.as_deref(), args.task.open()?.as_ref())?;
    let options =
        LibraryOptions { cpu, float_abi: args.float_abi, parts: args.parts, layout: args.layout };
    let parts = library(&libraries, policy.as_ref(), options, &args.out, watch())?;
    let header = if policy.is_some() { ", and policy.h" } else { "" };
    Ok(outln!(
        "wrote {}: the library for {} with --parts {}{header}",
        args.out.display(),
        cpu.name,
        parts.name()
    )?)
}
