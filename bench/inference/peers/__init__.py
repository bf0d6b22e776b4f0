"""Builds a speed net on each peer for the Cortex-M4F. The peers' code stays in a cache."""

import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from bench.common import rltools_headers
from bench.nets import WORK, rows

HERE = Path(__file__).parent
CMSIS = "cmsisdsp-1.10.3"
CPU = ("-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard")
# Each is tried, and the fastest counts.  The choice moves CMSIS-DSP by a fifth.
BASE = ("-Ofast", "-ffp-contract=off", "-funroll-loops")
TUNINGS = [
    (*BASE, addressing, scheduling, *inlining)
    for addressing in ("-fauto-inc-dec", "-fno-auto-inc-dec")
    for scheduling in ("-fschedule-insns", "-fno-schedule-insns")
    for inlining in ((), ("-flto", "-fipa-cp-clone", "-finline-limit=100000"))
]
ACTIVATIONS = {  # ONNX's name: in C, and in RLtools
    "Relu": ("(0.5f * ((x) + fabsf(x)))", "RELU"),
    "Tanh": ("tanhf(x)", "TANH"),
    "Elu": ("((x) > 0 ? (x) : expf(x) - 1)", "IDENTITY"),
}


def cmsis_dsp() -> Path:
    if not (WORK / CMSIS).is_dir():
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", f"--dest={WORK}"]
        subprocess.run([*pip, "--no-binary=cmsisdsp", CMSIS.replace("-", "==")], check=True)
        with tarfile.open(WORK / f"{CMSIS}.tar.gz") as archive:
            archive.extractall(WORK, filter="data")
    return WORK / CMSIS


def header(net: Path) -> str:
    """The net and its observations as C."""
    graph = onnx.load(net / "policy.onnx").graph
    constants = [numpy_helper.to_array(tensor) for tensor in graph.initializer]
    observations = rows(net / "observations.csv")
    in_c, in_rltools = ACTIVATIONS[graph.node[1].op_type]
    sizes = [observations.shape[1], *map(len, constants[1::2])]
    lines = [f"#define SIZE{index} {size}" for index, size in enumerate(sizes)]
    lines += [f"#define ROWS {len(observations)}", f"#define ACTIVATION(x) {in_c}"]
    lines += [f"#define RLTOOLS_ACTIVATION {in_rltools}"]
    names = [f"{kind}{layer}" for layer in (1, 2, 3) for kind in ("weights", "biases")]
    for name, values in zip([*names, "observations"], [*constants, observations], strict=True):
        numbers = ",".join(f"{value:.9e}f" for value in np.ravel(values))
        lines.append(f"static const float {name}[] = {{{numbers}}};")
    return "\n".join(lines)


def firmware(peer: str, net: Path, tuning: tuple[str, ...]) -> Path:
    folder = WORK / f"{net.name}.{peer}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "net.h").write_text(header(net))
    if peer == "RLtools":
        sources = [HERE / "rltools.cpp"]
        options = [f"-I{rltools_headers()}", "-fno-exceptions"]
    else:
        kernel = cmsis_dsp() / "Source/MatrixFunctions/arm_mat_vec_mult_f32.c"
        sources = [HERE / "cmsis_dsp.c", kernel]
        # The first definition lets its f32 kernels build without the CMSIS core headers.
        options = ["-D__GNUC_PYTHON__"]
        options += [f"-I{cmsis_dsp() / name}" for name in ("Include", "PrivateInclude")]
    link = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0", "-lm"]
    elf = folder / "firmware.elf"
    compiler = ["arm-none-eabi-gcc", *CPU, *tuning, *options, f"-I{folder}"]
    subprocess.run([*compiler, HERE / "main.c", *sources, *link, "-o", elf], check=True)
    return elf
