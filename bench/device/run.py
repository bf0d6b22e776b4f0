"""What the guard, the firmware and the link cost. Writes tables in docs/firmware.md and devices.md."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from bench.common import HALTERE, ROOT, cycles, write_table

NET = ROOT / "bench/nets/medium-relu"
PENDULUM = ROOT / "models/pendulum/policy.onnx"
BOARDS = {
    "qemu:m4": "thumbv7em-none-eabihf/release/haltere-qemu-m4",
    "qemu:m0": "thumbv6m-none-eabi/release/haltere-qemu-m0",
    "stm32f4": "thumbv7em-none-eabihf/release/haltere-stm32f4",
}


def run(*command: object) -> str:
    """Run a command that must succeed, and return its output."""
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, check=True, cwd=ROOT).stdout


def measured(*arguments: object) -> tuple[float, float]:
    """Run haltere, and return its seconds and its peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen([HALTERE, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"haltere {arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def guard(image: Path) -> None:
    """Price the same rows with and without the loop around the policy."""
    each = {}
    for program in ("policy-step", "control-step"):
        elf = image.with_name(program)
        rows = NET / "observations.csv"
        run("cargo", "xtask", "bench-elf", image, rows, "--program", program, "-o", elf)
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
        code = run("arm-none-eabi-size", ROOT / "target/firmware" / elf).splitlines()[1].split()[0]
        rows.append([f"`{board}`", f"{int(code) / 1024:.0f} KB"])
    write_table("firmware.md", "sizes", ["Firmware", "Code and tables"], rows)


def link(image: Path) -> None:
    """Time each device through the commands that users run."""
    rows = []
    for device in ("host", "qemu:m4", "qemu:m0", "qemu:rv32"):
        seconds, _ = measured("flash", image, "--device", device)
        command = ["run", PENDULUM, "--env", "Pendulum-v1", "--episodes", 50, "--device", device]
        rate = json.loads(run(HALTERE, *command, "--json"))["steps_per_second"]
        rows.append([f"`{device}`", f"{seconds:.2f} s", f"{rate:,.0f}"])
    write_table("devices.md", "link", ["Device", "`flash`, 22 KB", "`run`, steps a second"], rows)

    header, *lines = (NET / "observations.csv").read_text().splitlines(keepends=True)
    big = image.with_name("rows.csv")
    with big.open("w") as file:
        file.write(header)
        file.writelines(lines[index % len(lines)] for index in range(1_000_000))
    seconds, megabytes = measured("infer", image, "--observations", big)
    row = ["1,000,000", f"{seconds:.1f} s", f"{megabytes:.0f} MB"]
    write_table("devices.md", "infer", ["Rows", "Time", "Peak memory"], [row])


def main() -> None:
    """Measure everything on a device folder of its own."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HALTERE_HOME"] = folder
        spec, image = Path(folder, "spec.toml"), Path(folder, "policy.hlt")
        spec.write_text('[action]\nmapping = "none"\n')
        run(HALTERE, "compile", NET / "policy.onnx", "--spec", spec, "-o", image)
        guard(image)
        sizes()
        link(image)


if __name__ == "__main__":
    main()
