"""The policies that inference is measured on: each a folder with `policy.onnx` and observations."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from bench.common import ROOT, haltere

WORK = ROOT / "target/bench/inference"
NAMES = ("small-relu", "medium-relu", "medium-relu-all-active", "medium-tanh", "large-elu")
SPEED_NETS = [Path(__file__).parent / name for name in NAMES]


def rows(path: Path) -> NDArray[np.float64]:
    return np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)


def write_uniform_rows(path: Path, count: int, width: int, seed: int) -> Path:
    """Rows like the speed nets' observations."""
    np.savetxt(path, np.random.default_rng(seed).uniform(-2, 2, (count, width)), "%.9g", ",")
    return path


def matching_cases() -> list[Path]:
    """The exported policies that run as they are: the full set if it is there, else ours."""
    full = ROOT.parent / "shared/onnx-cases"
    files = sorted((full if full.is_dir() else ROOT / "tests/cases").glob("*/case.json"))
    return [file.parent for file in files if json.loads(file.read_text())["expect"] == "match"]


def random_net(sizes: tuple[int, ...], activation: str) -> Path:
    """A dense network with He-initialised weights."""
    folder = WORK / f"{'-'.join(map(str, sizes))} {activation.lower()}"
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(sizes)
    nodes, constants, latest = [], [], "observation"
    for index, (inputs, outputs) in enumerate(pairwise(sizes)):
        if index > 0:
            nodes.append(helper.make_node(activation, [latest], [latest := f"h{index}"]))
        weights = random.normal(0, (2 / inputs) ** 0.5, (inputs, outputs))
        for name, values in (("w", weights), ("b", random.normal(0, 0.1, outputs))):
            constants.append(numpy_helper.from_array(values.astype("f"), f"{name}{index}"))
        operands = [latest, f"w{index}", f"b{index}"]
        nodes.append(helper.make_node("Gemm", operands, [latest := f"z{index}"]))
    source = helper.make_tensor_value_info("observation", onnx.TensorProto.FLOAT, [1, sizes[0]])
    sink = helper.make_tensor_value_info(latest, onnx.TensorProto.FLOAT, [1, sizes[-1]])
    graph = helper.make_graph(nodes, folder.name, [source], [sink], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "policy.onnx")
    observations = folder / "observations.csv"
    write_uniform_rows(observations, 4, sizes[0], seed=1)
    header = ",".join(f"observation_{index}" for index in range(sizes[0]))
    observations.write_text(f"{header}\n{observations.read_text()}")
    return folder


def compiled(net: Path, precision: str = "f32") -> Path:
    """The net's image. A quantised one is calibrated on other rows than it is measured on."""
    WORK.mkdir(parents=True, exist_ok=True)
    image = WORK / f"{net.name}.{precision}.hlt"
    options: list[str | Path] = ["--precision", precision]
    if precision != "f32":
        width = rows(net / "observations.csv").shape[1]
        options += ["--calibrate", write_uniform_rows(WORK / "calibration.csv", 512, width, seed=0)]
    haltere("compile", net / "policy.onnx", "-o", image, *options)
    return image


def inspect(image: Path) -> Any:
    return haltere("inspect", image)
