"""How long each command takes, and its memory. Writes the tables in docs/command-speed.md."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

from bench.common import HALTERE, ROOT, write_table

# A quick command runs several times, and its median counts.
MOST_RUNS = 5
REPEAT_FOR_SECONDS = 0.5

POLICIES = ("22kB", "220kB", "10MB")
RUN = "run pendulum.hlt --env Pendulum-v1 --episodes"
LEARN = "learn pendulum.hlt --env Pendulum-v1 --env-set angle_offset=0.5 --episodes 5 --steps"

WITHOUT_A_DEVICE = [
    "--help",
    "completions bash",
    "new project --board stm32f4",
    "doctor",
    "install-trainer",
    "train --help",
    *(f"compile {name}.onnx --spec spec.toml -o {name}.hlt" for name in POLICIES),
    "compile 10MB.hlt -o 10MB.h",
    *(f"inspect {name}.{kind}" for kind in ("hlt", "onnx") for name in ("22kB", "10MB")),
]
QUANTISING = [
    "pendulum.onnx --env Pendulum-v1",
    "22kB.onnx --calibrate 10000.csv",
    "22kB.onnx --calibrate 100000.csv",
    "220kB.onnx --calibrate 1000.csv",
    "10MB.onnx --calibrate 1000.csv",
]
# In order: `log` and `forget` need what `learn` saved.
ON_A_DEVICE = [
    ("status", "host qemu:m4 qemu:m0 qemu:rv32"),
    ("flash 22kB.hlt", "host qemu:m4 qemu:m0 qemu:rv32"),
    ("flash 220kB.hlt", "host qemu:m4"),
    ("flash 10MB.hlt", "host"),
    ("infer 22kB.hlt --observations 1000.csv", "host qemu:m4 qemu:m0 qemu:rv32"),
    ("infer 22kB.hlt --observations 10000.csv", "host qemu:m4"),
    ("infer 22kB.hlt --observations 1000000.csv", "host"),
    ("infer 10MB.hlt --observations 1000.csv", "host"),
    (f"{RUN} 10", "host qemu:m4 qemu:m0 qemu:rv32"),
    (f"{RUN} 100", "host qemu:m4"),
    (f"{RUN} 1000", "host qemu:m4"),
    (f"{LEARN} 3000", "host qemu:m4"),
    (f"{LEARN} 30000", "host qemu:m4"),
    (f"{LEARN} 300000", "host"),
    ("log", "host qemu:m4"),
    ("forget", "host qemu:m4"),
]
DEVICES = ("host", "qemu:m4", "qemu:m0", "qemu:rv32")


def run_once(words: list[str]) -> tuple[float, float]:
    """Run a program that must succeed, and return its seconds and its peak memory in MB."""
    with tempfile.TemporaryFile("w+") as messages:
        start = time.perf_counter()
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            messages.seek(0)
            sys.exit(f"{' '.join(words)} failed:\n{messages.read()}")
    return seconds, usage.ru_maxrss * 1024 / 1e6


def measure(command: str) -> tuple[str, str]:
    """The time and the peak memory of `haltere COMMAND`, as cells of a table."""
    times: list[float] = []
    peak = 0.0
    while len(times) < MOST_RUNS and sum(times) < REPEAT_FOR_SECONDS:
        shutil.rmtree("project", ignore_errors=True)
        seconds, megabytes = run_once([str(HALTERE), *command.split()])
        times.append(seconds)
        peak = max(peak, megabytes)
    median = statistics.median(times)
    duration = f"{1e3 * median:.0f} ms" if median < 1 else f"{median:.1f} s"
    # A child's peak starts at its parent's, so nothing below this script's own can be seen.
    floor = run_once(["true"])[1] + 1
    memory = f"{peak:.0f} MB" if peak > floor else f"< {floor:.0f} MB"
    print(f"{duration:>8} {memory:>8}  {command}", file=sys.stderr, flush=True)
    return duration, memory


def without_a_device() -> None:
    rows = [[f"`{command}`", *measure(command)] for command in WITHOUT_A_DEVICE]
    write_table("command-speed.md", "commands", ["Command", "Time", "Peak memory"], rows)


def quantising() -> None:
    def cell(source: str, precision: str) -> str:
        return ", ".join(measure(f"compile {source} --precision {precision} -o small.hlt"))

    rows = [[f"`{source}`", cell(source, "i16"), cell(source, "i8")] for source in QUANTISING]
    write_table("command-speed.md", "quantising", ["`compile`", "`i16`", "`i8`"], rows)


def on_a_device() -> None:
    rows = []
    for command, devices in ON_A_DEVICE:
        cells = {device: measure(f"{command} --device {device}") for device in devices.split()}
        times = [cells[device][0] if device in cells else "" for device in DEVICES]
        shown = command.replace(RUN, "run --episodes").replace(LEARN, "learn --steps")
        rows.append([f"`{shown}`", cells["host"][1], *times])
    header = ["Command", "Peak memory on `host`", *(f"`{device}`" for device in DEVICES)]
    write_table("command-speed.md", "devices", header, rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["HALTERE_HOME"] = folder
        # In a process of its own, which keeps NumPy out of this one's memory.
        inputs = [sys.executable, "-m", "bench.commands.inputs"]
        subprocess.run(inputs, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)
        run_once([str(HALTERE), "compile", "pendulum.onnx", "-o", "pendulum.hlt"])
        without_a_device()
        quantising()
        on_a_device()


if __name__ == "__main__":
    main()
