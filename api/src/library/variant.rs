//! Which prebuilt library serves which core, ABI and policy.

use haltere_runtime::Features;

use crate::{Context, Result};

/// One instruction set that the library is built for.
#[derive(Debug, PartialEq, Eq)]
pub struct Machine {
    pub(super) target: &'static str,
    /// What a compiler for it defines, and what to say if it does not.
    pub(super) condition: &'static str,
    pub(super) needs: &'static str,
}

const M0: Machine = Machine {
    target: "thumbv6m-none-eabi",
    condition: "__ARM_ARCH_PROFILE == 'M' && !(defined(__ARM_FP) && defined(__ARM_FEATURE_DSP))",
    needs: "a Cortex-M with no FPU, and would be many times slower than the one for yours",
};
const SOFT: Machine = Machine {
    target: "thumbv7em-none-eabi",
    condition: "__ARM_ARCH_PROFILE == 'M' && defined(__ARM_FEATURE_DSP) && !defined(__ARM_FP)",
    needs: "a Cortex-M4, M7, M33 or M55 with -mfloat-abi=soft",
};
const V7: Machine = Machine {
    target: "thumbv7em-none-eabihf",
    condition: "__ARM_ARCH_PROFILE == 'M' && defined(__ARM_FEATURE_DSP) && defined(__ARM_FP)",
    needs: "a Cortex-M4 or M7 with -mfloat-abi=hard or softfp",
};
const V8: Machine = Machine {
    target: "thumbv8m.main-none-eabihf",
    condition: "__ARM_ARCH_PROFILE == 'M' && defined(__ARM_FEATURE_DSP) && defined(__ARM_FP) && __ARM_ARCH >= 8",
    needs: "a Cortex-M33 or M55 with -mfloat-abi=hard or softfp",
};
const RV32: Machine = Machine {
    target: "riscv32imc-unknown-none-elf",
    condition: "defined(__riscv_mul) && defined(__riscv_compressed) && defined(__riscv_float_abi_soft) && __riscv_xlen == 32",
    needs: "RV32IMC with -mabi=ilp32",
};
const X86_64: Machine = Machine {
    target: "x86_64-unknown-linux-gnu",
    condition: "defined(__x86_64__)",
    needs: "x86-64 Linux",
};
const AARCH64: Machine = Machine {
    target: "aarch64-unknown-linux-gnu",
    condition: "defined(__aarch64__)",
    needs: "aarch64 Linux",
};
const HOST: &Machine = if cfg!(target_arch = "aarch64") { &AARCH64 } else { &X86_64 };

/// A core, by GCC's name for it.
#[derive(Debug, PartialEq, Eq)]
pub struct Cpu {
    /// What `--cpu` takes.
    pub name: &'static str,
    /// Its library with no FPU, and with one.
    soft: Option<&'static Machine>,
    hard: Option<&'static Machine>,
    /// Arduino's `build.mcu` and `-mfpu` for its usual chips.
    pub(super) arduino: Option<(&'static str, &'static str)>,
}

const fn cortex(name: &'static str, hard: &'static Machine, fpu: &'static str) -> Cpu {
    Cpu { name, soft: Some(&SOFT), hard: Some(hard), arduino: Some((name, fpu)) }
}

const fn plain(name: &'static str, soft: &'static Machine, mcu: &'static str) -> Cpu {
    Cpu { name, soft: Some(soft), hard: None, arduino: Some((mcu, "")) }
}

const fn linux(name: &'static str, hard: &'static Machine) -> Cpu {
    Cpu { name, soft: None, hard: Some(hard), arduino: None }
}

/// Every core that has a library.
pub const CPUS: &[Cpu] = &[
    plain("cortex-m0plus", &M0, "cortex-m0plus"),
    plain("cortex-m0", &M0, "cortex-m0"),
    plain("cortex-m3", &M0, "cortex-m3"),
    cortex("cortex-m4", &V7, "fpv4-sp-d16"),
    cortex("cortex-m7", &V7, "fpv5-d16"),
    cortex("cortex-m33", &V8, "fpv5-sp-d16"),
    cortex("cortex-m55", &V8, "fpv5-d16"),
    plain("rv32imc", &RV32, "esp32c3"),
    linux("aarch64-linux", &AARCH64),
    linux("x86_64-linux", &X86_64),
    linux("host", HOST),
];

/// As GCC's `-mfloat-abi`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum FloatAbi {
    Soft,
    Softfp,
    Hard,
}

/// How much of the runtime a library has. The linker leaves out the rest that is not called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Parts {
    /// Dense `f32` networks.
    Dense,
    /// Those, and `i16` and `i8` layers.
    Quantised,
    /// Every operator.
    All,
}

impl Parts {
    /// From the least to the most.
    pub const EACH: [Self; 3] = [Self::Dense, Self::Quantised, Self::All];

    /// What `--parts` calls it.
    pub fn name(self) -> &'static str {
        ["dense", "quantised", "all"][self as usize]
    }

    pub(super) fn features(self) -> Features {
        let quantised = Features::I16 | Features::I8;
        [
            Features::NONE,
            quantised,
            quantised | Features::TENSOR | Features::MATH | Features::LEGGED,
        ][self as usize]
    }
}

/// One build of the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant {
    pub(super) machine: &'static Machine,
    pub(super) parts: Parts,
}

impl Variant {
    /// By default it uses the FPU, where the core may have one. Linux has every part.
    pub(super) fn new(cpu: &Cpu, abi: Option<FloatAbi>, parts: Parts) -> Result<Self> {
        let machine = match abi {
            None => cpu.hard.or(cpu.soft),
            Some(FloatAbi::Soft) => cpu.soft,
            Some(FloatAbi::Softfp | FloatAbi::Hard) => cpu.hard,
        };
        let machine = machine
            .ok_or_else(|| refusal!("{} has only one float ABI, and not that one", cpu.name));
        let variant = Self { machine: machine.hint("leave out --float-abi")?, parts };
        Ok(if variant.is_linux() { Self { parts: Parts::All, ..variant } } else { variant })
    }

    pub(super) fn each() -> impl Iterator<Item = Self> {
        let machines = [&M0, &SOFT, &V7, &V8, &RV32, &X86_64, &AARCH64];
        let all = machines
            .into_iter()
            .flat_map(|machine| Parts::EACH.map(|parts| Self { machine, parts }));
        all.filter(|it| !it.is_linux() || it.parts == Parts::All)
    }

    pub(super) fn is_linux(self) -> bool {
        self.machine.target.contains("-linux-")
    }

    pub(super) fn name(self) -> String {
        format!("{}-{}", self.machine.target, self.parts.name())
    }
}
