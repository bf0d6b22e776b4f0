"""What the guard and the firmware cost. Writes the tables in docs/firmware.md."""

import tempfile
from pathlib import Path

from bench.common import ROOT, cycles, haltere, output, write_table

NET = ROOT / "bench/nets/medium-relu"

BOARDS = {
    "qemu:m4": "thumbv7em-none-eabihf/release/haltere-qemu-m4",
    "qemu:m0": "thumbv6m-none-eabi/release/haltere-qemu-m0",
    "stm32f4": "thumbv7em-none-eabihf/release/haltere-stm32f4",
}


def guard(image: Path) -> None:
    """Price the same rows with and without the loop around the policy."""
    each = {}
    for program in ("policy-step", "control-step"):
        elf = image.with_name(program)
        rows = NET / "observations.csv"
        output("cargo", "xtask", "bench-elf", image, rows, "--program", program, "-o", elf)
        report = cycles(elf, program.replace("-", "_"), "mps2-an386", "--profile")
        each[program] = {name: row["cycles"] for name, row in report["profile"].items()}
    bare, whole = (sum(profile.values()) for profile in each.values())
    rig = sum(cost for name, cost in each["control-step"].items() if "::Rig as " in name)
    table = [[f"{value:,.0f}" for value in (bare, whole - bare - rig, rig, whole)]]
    header = ["`Policy::step`", "Guard and loop", "The test's `sense` and `actuate`", "Whole step"]
    write_table("firmware.md", "guard", header, table)


def sizes() -> None:
    """List each board's code, with every runtime feature and the learner."""
    rows = []
    for board, elf in BOARDS.items():
        code = (
            output("arm-none-eabi-size", ROOT / "target/firmware" / elf).splitlines()[1].split()[0]
        )
        rows.append([f"`{board}`", f"{int(code) / 1024:.0f} KB"])
    write_table("firmware.md", "sizes", ["Firmware", "Code and tables"], rows)


def main() -> None:
    """Write both tables."""
    with tempfile.TemporaryDirectory() as folder:
        spec, image = Path(folder, "spec.toml"), Path(folder, "policy.hlt")
        spec.write_text('[action]\nmapping = "none"\n')
        haltere("compile", NET / "policy.onnx", "--spec", spec, "-o", image)
        guard(image)
        sizes()


if __name__ == "__main__":
    main()
