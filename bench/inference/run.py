"""Inference on microcontrollers: cycles beside RLtools and CMSIS, accuracy, code size and stack.

Give the names of parts to run only those.
"""

import subprocess
import sys
from functools import cache
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from bench import nets
from bench.common import cycles, write_table
from bench.inference import peers
from bench.nets import SPEED_NETS, WORK

PAGE = "benchmarks.md"
PRECISIONS = ("f32", "i16", "i8")
MACHINES = {"m4": "mps2-an386", "m0": "microbit"}
# Measured apart, with the same cycle model. No registry carries CMSIS-NN; this is commit 99f736a.
STATED_M4 = {
    "f32": ("Another build of either", (5842, 23068, 23068, 45379, 250205)),
    "i16": ("Best 16-bit kernel of CMSIS-DSP or CMSIS-NN", (3327, 12517, 12517, 13684, 98310)),
    "i8": ("CMSIS-NN s8", (6627, 19733, 19733, 20354, 132419)),
}
STATED_M0 = (14272, 44687, 44687, 45461, 321307)
OTHER_SHAPES = (
    ((17, 100, 50, 6), "Relu"),
    ((3, 400, 300, 1), "Relu"),
    ((45, 127, 33, 21, 7), "Elu"),
    ((24, 40, 40, 40, 40, 3), "Tanh"),
    ((235, 30, 12), "Tanh"),
)


def firmware(image: Path, net: Path, *options: str, rows: int | None = None) -> Path:
    """Our firmware for the image, on the net's first observations."""
    observations, elf = WORK / "rows.csv", WORK / "firmware.elf"
    with (net / "observations.csv").open() as lines:
        observations.write_text("".join(islice(lines, None if rows is None else rows + 1)))
    subprocess.run(
        ["cargo", "xtask", "bench-elf", image, observations, "-o", elf, *options], check=True
    )
    return elf


def printed(elf: Path, cpu: str = "m4") -> list[str]:
    qemu = ["qemu-system-arm", "-M", MACHINES[cpu], "-display", "none", "-semihosting", "-kernel"]
    return subprocess.check_output([*qemu, str(elf)], text=True, stderr=subprocess.STDOUT).split()


def error(elf: Path, net: Path) -> float:
    """The largest error of the firmware's actions, over the RMS of ONNX Runtime's."""
    want = nets.rows(net / "actions.csv")
    got = np.loadtxt(printed(elf), delimiter=",", ndmin=2)
    return float(np.abs(got - want).max() / np.sqrt(np.mean(want**2)))


def spread(measured: Any) -> str:
    median, worst = measured["median"], measured["max"]
    return f"{worst:,}" + (f" ({median:,})" if median < 0.99 * worst else "")


@cache
def peer_cycles(peer: str, net: Path) -> Any:
    def first_call(tuning: tuple[str, ...]) -> Any:
        elf = peers.firmware(peer, net, tuning)
        return cycles(elf, "policy_step", MACHINES["m4"], "--calls", "1")["cycles"]["max"]

    elf = peers.firmware(peer, net, min(peers.TUNINGS, key=first_call))
    if error(elf, net) > 1e-4:
        sys.exit(f"{peer} gives wrong actions on {net.name}")
    return cycles(elf, "policy_step", MACHINES["m4"], "--timeout", "900")["cycles"]


def m4() -> None:
    table, errors = [], []
    for precision in PRECISIONS:
        ours, wrong = [], []
        for net in SPEED_NETS:
            elf = firmware(nets.compiled(net, precision), net)
            ours.append(cycles(elf, "policy_step", MACHINES["m4"], "--timeout", "900")["cycles"])
            wrong.append(
                f"{100 * error(elf, net):.2g}%" if precision != "f32" else f"{error(elf, net):.0e}"
            )
        built = ("RLtools", "CMSIS-DSP") if precision == "f32" else ()
        theirs = {peer: [peer_cycles(peer, net) for net in SPEED_NETS] for peer in built}
        name, stated = STATED_M4[precision]
        theirs[f"{name} (stated)"] = [{"median": count, "max": count} for count in stated]
        table.append([f"**haltere `{precision}`**", *map(spread, ours)])
        table += [[name, *map(spread, row)] for name, row in theirs.items()]
        ratios = []
        for column, mine in enumerate(ours):
            worst, median = (
                min(row[column][key] for row in theirs.values()) / mine[key]
                for key in ("max", "median")
            )
            ratios.append(f"{worst:.2f}×" + (f" ({median:.2f}×)" if median > 1.02 * worst else ""))
        table.append(["*against the fastest of those*", *ratios])
        errors.append([f"`{precision}`", *wrong])
    write_table(PAGE, "m4", ["", *nets.NAMES], table)
    write_table(PAGE, "error", ["", *nets.NAMES], errors)


def shapes() -> None:
    table = []
    for sizes, activation in OTHER_SHAPES:
        net = nets.random_net(sizes, activation)
        products, units = sum(a * b for a, b in pairwise(sizes)), sum(sizes[1:])
        row = [net.name, f"{products:,}"]
        for precision in PRECISIONS:
            image = nets.compiled(net, precision)
            traced = cycles(firmware(image, net), "policy_step")["cycles"]["max"]
            bound = nets.inspect(image)["worst_case_cycles"]
            row.append(f"{traced:,} / {bound:,} / {(bound - 20 * units) / products:.2f}")
        table.append(row)
    write_table(
        PAGE, "shapes", ["Network", "Multiply-adds", *(f"`{name}`" for name in PRECISIONS)], table
    )


def m0() -> None:
    table = []
    for precision in ("i8", "i16"):
        images = [nets.compiled(net, precision) for net in SPEED_NETS]
        for call, program in (("step_integer", "policy-step-integer"), ("step", "policy-step")):
            row = [f"haltere `{precision}`, `{call}`"]
            for net, image in zip(SPEED_NETS, images, strict=True):
                elf = firmware(image, net, "--cpu=m0", f"--program={program}", rows=8)
                row.append(
                    f"{cycles(elf, f'policy_{call}', MACHINES['m0'])['instructions']['max']:,}"
                )
            table.append(row)
    table.append(
        ["CMSIS-NN s8, integers in and out (stated)", *(f"{count:,}" for count in STATED_M0)]
    )
    write_table(PAGE, "m0", ["", *nets.NAMES], table)


def footprint() -> None:
    net, table = SPEED_NETS[nets.NAMES.index("medium-tanh")], []
    builds = (
        ("none", "f32"),
        ("i16", "i16"),
        ("i8", "i8"),
        ("tensor,math", "f32"),
        ("default", "f32"),
    )
    for features, precision in builds:
        option = "--features" if features == "none" else f"--features={features}"
        elf = firmware(nets.compiled(net, precision), net, "--program=footprint", option, rows=1)
        listing = subprocess.check_output(["arm-none-eabi-size", "-A", elf], text=True).splitlines()
        in_flash = (".vector_table", ".text", ".rodata", ".data")
        size = sum(int(line.split()[1]) for line in listing if line.startswith(in_flash))
        table.append([features.replace(",", ", "), f"{size:,}", *map(int, printed(elf))])
    write_table(
        PAGE, "footprint", ["Features", "Firmware, bytes", "Stack to load", "Stack to step"], table
    )


def cases() -> None:
    table = []
    for case in nets.matching_cases():
        image = nets.compiled(case)
        cost = nets.inspect(image)
        traced = cycles(
            firmware(image, case, rows=4), "policy_step", MACHINES["m4"], "--timeout", "900"
        )["cycles"]["max"]
        if cost["worst_case_cycles"] < traced:
            sys.exit(f"{case.name}: {traced} cycles is past the bound, {cost['worst_case_cycles']}")
        figures = (cost["flash_bytes"], cost["ram_bytes"], traced, cost["worst_case_cycles"])
        table.append(
            [
                case.name,
                *(f"{figure:,}" for figure in figures),
                f"{4 * traced / cost['flash_bytes']:.1f}",
            ]
        )
    header = [
        "Policy",
        "Flash, bytes",
        "RAM, bytes",
        "Traced cycles",
        "Bound",
        "Cycles a word of flash",
    ]
    write_table(PAGE, "cases", header, table)


if __name__ == "__main__":
    for part in (m4, shapes, m0, footprint, cases):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
