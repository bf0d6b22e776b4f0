//! Chooses the kernels for the target. Stable Rust does not show Arm's features to `cfg`.

use std::env;

fn main() {
    let target = env::var("TARGET").unwrap_or_default();
    let feature = |name: &str| env::var_os(format!("CARGO_FEATURE_{name}")).is_some();
    let arm_fpu = target.starts_with("thumb") && target.ends_with("-none-eabihf");
    // The DSP instructions are part of Armv7E-M, and an option on Armv8-M.
    let arm_dsp = arm_fpu && (target.starts_with("thumbv7em") || feature("ARMV8M_DSP"));
    let thumb1 = target.starts_with("thumbv6m") || target.starts_with("thumbv8m.base");
    if target.contains("-none-") && !arm_fpu && !thumb1 {
        let way_out = match target.starts_with("thumbv7em") || target.starts_with("thumbv8m.main") {
            true => format!(". If the chip has an FPU, {target}hf has them"),
            false => String::new(),
        };
        println!("cargo::warning={target} gets no assembly kernels, only portable ones{way_out}");
    } else if arm_fpu && !arm_dsp {
        println!(
            "cargo::warning={target} gets no assembly for integer layers. If the chip has the DSP \
             extension, turn on the feature armv8m-dsp"
        );
    }
    for (name, on) in [
        ("arm_fpu", arm_fpu),
        ("arm_dsp", arm_dsp),
        ("armv8m", target.starts_with("thumbv8m")),
        ("thumb1", thumb1),
        ("simd", feature("SIMD")),
    ] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if on {
            println!("cargo::rustc-cfg={name}");
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}
