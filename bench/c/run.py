"""The C library: its code, and its instructions a step beside the Rust firmware's."""

import tempfile
from pathlib import Path

import numpy as np

from bench.common import HALTERE, ROOT, cycles, haltere, output, run_parts, write_table

POLICY = ROOT / "models/pendulum/policy.onnx"
EXAMPLE = ROOT / "firmware/c/example"
# The core and ABI, the Rust firmware's core, QEMU's machine, and where its code and data go.
CORES = [
    ("cortex-m0plus", "soft", "m0", "microbit", 0, 0x2000_0000),
    ("cortex-m4", "hard", "m4", "mps2-an386", 0, 0x2000_0000),
    ("cortex-m4", "softfp", "m4", "mps2-an386", 0, 0x2000_0000),
    ("cortex-m7", "hard", "m4", "mps2-an500", 0, 0x2000_0000),
    ("cortex-m33", "hard", "m33", "mps2-an505", 0x1000_0000, 0x3800_0000),
    ("cortex-m33", "softfp", "m33", "mps2-an505", 0x1000_0000, 0x3800_0000),
    ("cortex-m55", "hard", "m33", "mps3-an547", 0, 0x2000_0000),
]
RUST_MACHINES = {"m0": "microbit", "m4": "mps2-an386", "m33": "mps2-an505"}


def link(folder: Path, cpu: str, abi: str, *arguments: object) -> Path:
    flags = [f"-mcpu={cpu}", f"-mfloat-abi={abi}", "-mthumb", "-O2", "-Wl,--gc-sections"]
    library = [f"-I{folder}", f"-L{folder}", "-lhaltere"]
    output("arm-none-eabi-gcc", *flags, *arguments, *library, "-o", folder / "c.elf")
    return folder / "c.elf"


def size() -> None:
    rows = []
    for parts in ("dense", "quantised", "all"):
        with tempfile.TemporaryDirectory() as name:
            output(HALTERE, "library", "--cpu=cortex-m4", "--parts", parts, "-o", name)
            sizes = []
            for level in range(4):
                source = ROOT / "bench/c/footprint.c"
                elf = link(Path(name), "cortex-m4", "hard", source, f"-DLEVEL={level}", "-nostdlib")
                sizes.append(int(output("arm-none-eabi-size", elf).splitlines()[1].split()[0]))
            rows.append([f"`{parts}`", *(f"{it:,}" for it in np.diff(sizes))])
    header = ["Bytes of flash on the M4", "Load and step", "The guard adds", "The agent adds"]
    write_table("c.md", "c-size", header, rows)


def speed() -> None:
    table = {(cpu, abi): [f"{cpu}, `{abi}`"] for cpu, abi, *_ in CORES}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        image, csv, rust = folder / "policy.hlt", folder / "rows.csv", folder / "rust.elf"
        rows = np.random.default_rng(0).uniform(-1, 1, (5, 3))
        np.savetxt(csv, rows, "%.4f", ",")
        np.savetxt(folder / "rows.h", rows, "{%.4ff, %.4ff, %.4ff},")
        for precision in ("f32", "i16", "i8"):
            task = ["--env=Pendulum-v1", f"--precision={precision}"]
            haltere("compile", POLICY, "-o", image, *task)
            in_rust = {}
            for core, machine in RUST_MACHINES.items():
                output("cargo", "xtask", "bench-elf", image, csv, "--cpu", core, "-o", rust)
                in_rust[core] = cycles(rust, "policy_step", machine)["instructions"]["median"]
            for cpu, abi, core, machine, code, data in CORES:
                output(HALTERE, "library", image, "--cpu", cpu, "--float-abi", abi, "-o", folder)
                places = f"-Wl,--section-start=.vectors={code:x},-Ttext-segment={code + 0x8000:x}"
                sources = [EXAMPLE / "steps.c", EXAMPLE / "startup.c", "--specs=rdimon.specs"]
                elf = link(folder, cpu, abi, *sources, f"{places},-Tdata={data:x}", "-uvectors")
                count = cycles(elf, "haltere_policy_step", machine)["instructions"]["median"]
                table[cpu, abi].append(f"{count:,} ({count / in_rust[core] - 1:+.1%})")
    write_table("c.md", "c-speed", ["Instructions a step", "f32", "i16", "i8"], table.values())


if __name__ == "__main__":
    run_parts(size, speed)
