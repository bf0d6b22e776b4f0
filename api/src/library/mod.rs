//! A folder that C or C++ firmware builds on: the library for its core, headers, and a policy.

mod build;
mod variant;

use std::fs;
use std::path::Path;

use haltere_runtime::{LoadError, Mapping};

pub use self::build::Libraries;
use self::variant::Variant;
pub use self::variant::{CPUS, Cpu, FloatAbi, Parts};
use crate::policy::c_header;
use crate::watch::note;
use crate::{Context, OutputFile, Policy, Result, Watch};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const ONLY_FOR_LINUX: [&str; 3] = ["libhaltere.so", "haltere.hpp", "haltere.pc"];

/// Whose conventions the folder follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One flat folder, which suits a Makefile too.
    Cmake,
    /// Arduino's precompiled library, which PlatformIO takes too.
    Arduino,
}

/// Which library to write.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct LibraryOptions {
    pub cpu: &'static Cpu,
    pub float_abi: Option<FloatAbi>,
    /// By default the least that runs the policy, or all if there is none.
    pub parts: Option<Parts>,
    pub layout: Layout,
}

/// Writes the folder, and returns the parts that its library has. Other files there stay.
pub fn library(
    libraries: &Libraries,
    policy: Option<&Policy>,
    options: LibraryOptions,
    folder: &Path,
    mut watch: impl Watch,
) -> Result<Parts> {
    let variant = Variant::new(options.cpu, options.float_abi, parts_for(policy, options.parts)?)?;
    let read = |path: &Path| fs::read(path).context(|| format!("cannot read {}", path.display()));
    let own = |path: &str| read(&libraries.source.join("firmware/c").join(path));
    let filled = |path| -> Result<Vec<u8>> {
        let text = String::from_utf8_lossy(&own(path)?).replace("@VERSION@", VERSION);
        Ok(text.replace("@MCU@", options.cpu.arduino.map_or("", |(mcu, _)| mcu)).into())
    };
    if options.layout == Layout::Arduino && options.cpu.arduino.is_none() {
        return Err(refusal!("{} is no Arduino core", options.cpu.name)).hint("leave out --for");
    }
    let built = libraries.find(variant, &mut watch)?;

    let archive = read(&built.join("libhaltere.a"))?;
    let mut headers =
        vec![("haltere.h", [own("include/haltere.h")?, core_check(variant).into()].concat())];
    if let Some(policy) = policy {
        let image = policy.image();
        if image.period_us().is_none() || image.actions().any(|it| it.safe.is_none()) {
            let advice =
                "state period_s and action.safe in a --spec, or in an interface of your own";
            note(
                &mut watch,
                &format!(
                    "policy_interface lacks a period or a safe action, so it cannot arm: {advice}"
                ),
            );
        }
        let header =
            format!("#include \"haltere.h\"\n\n{}", c_header::header(policy.image(), "policy"));
        headers.push(("policy.h", header.into()));
    }
    let mut files: Vec<(String, Vec<u8>)> = Vec::new();
    match options.cpu.arduino.filter(|_| options.layout == Layout::Arduino) {
        Some((mcu, fpu)) => {
            files.extend(headers.into_iter().map(|(name, text)| (format!("src/{name}"), text)));
            // Arduino looks in the FPU's folder first, and then in the core's.
            let abi = if options.float_abi == Some(FloatAbi::Softfp) { "softfp" } else { "hard" };
            let has_fpu = variant.machine.target.ends_with("hf");
            files.extend(
                has_fpu.then(|| (format!("src/{mcu}/{fpu}-{abi}/libhaltere.a"), archive.clone())),
            );
            files.push((format!("src/{mcu}/libhaltere.a"), archive));
            files.push(("library.properties".into(), filled("arduino/library.properties")?));
            files.push(("library.json".into(), filled("arduino/library.json")?));
            if policy.is_some() {
                files.push(("examples/Guarded/Guarded.ino".into(), own("arduino/Guarded.ino")?));
            }
        }
        None => {
            files.extend(headers.into_iter().map(|(name, text)| (name.into(), text)));
            files.push(("libhaltere.a".into(), archive));
            files.push(("haltere-config.cmake".into(), own("cmake/haltere-config.cmake")?));
            let version = "haltere-config-version.cmake";
            files.push((version.into(), filled("cmake/haltere-config-version.cmake")?));
            if variant.is_linux() {
                files.push(("libhaltere.so".into(), read(&built.join("libhaltere.so"))?));
                files.push(("haltere.hpp".into(), own("include/haltere.hpp")?));
                files.push(("haltere.pc".into(), pkg_config().into()));
            }
        }
    }
    // What another core or ABI left would be linked in place of this.
    let for_fpu = options.cpu.arduino.into_iter().flat_map(|(mcu, fpu)| {
        ["hard", "softfp"].map(|abi| format!("src/{mcu}/{fpu}-{abi}/libhaltere.a"))
    });
    for name in for_fpu.chain(ONLY_FOR_LINUX.map(String::from)) {
        if !files.iter().any(|(kept, _)| *kept == name) && folder.join(&name).is_file() {
            fs::remove_file(folder.join(name))?;
        }
    }
    for (name, bytes) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.with_file_name(""))
            .context(|| format!("cannot create {}", folder.display()))?;
        // An unchanged file keeps its time, so that nothing is rebuilt for it.
        if fs::read(&path).ok().as_ref() != Some(&bytes) {
            OutputFile::open(&path)?.write(&bytes)?;
        }
    }
    Ok(variant.parts)
}

fn parts_for(policy: Option<&Policy>, asked: Option<Parts>) -> Result<Parts> {
    let Some(policy) = policy else { return Ok(asked.unwrap_or(Parts::All)) };
    policy.mean_return()?;
    if policy.image().mapping() == Mapping::Raw {
        return Err(haltere_agent::Refusal::from(LoadError::Raw).into());
    }
    let needs = policy.image().needs();
    let least =
        Parts::EACH.into_iter().find(|it| it.features().contains(needs)).unwrap_or(Parts::All);
    match asked.filter(|&asked| asked < least) {
        Some(asked) => Err(refusal!(
            "the policy needs {}, which --parts {} leaves out",
            needs.without(asked.features()),
            asked.name()
        ))
        .hint(format!("use --parts {}", least.name())),
        None => Ok(asked.unwrap_or(least)),
    }
}

/// Stops a build for another core, which could link, and then fault or crawl.
fn core_check(variant: Variant) -> String {
    let variant::Machine { condition, needs, .. } = variant.machine;
    format!(
        "
#if defined(__GNUC__) && !defined(HALTERE_ANY_CORE) && !({condition})
#error \"This libhaltere is for {needs}. Run haltere library with your own --cpu and --float-abi.\"
#endif
"
    )
}

fn pkg_config() -> String {
    format!(
        "Name: haltere
Description: Runs a reinforcement-learning policy behind a guard
Version: {VERSION}
Cflags: -I${{pcfiledir}}
Libs: -L${{pcfiledir}} -Wl,-rpath,${{pcfiledir}} -lhaltere
Libs.private: -lpthread -ldl -lm
"
    )
}
