"""Inference on this machine, beside tract and ONNX Runtime."""

import json
import subprocess
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx.utils import Extractor

from bench import nets
from bench.common import ROOT, write_table

# The cases' later rows are scaled far out of range, to test arithmetic.
ROWS = 32
ENGINES = ("haltere", "tract", "ONNX Runtime")


def ports(values: Any) -> list[dict[str, Any]]:
    return [
        {"name": value.name, "shape": [axis.dim_value for axis in value.type.tensor_type.shape.dim]}
        for value in values
    ]


def pruned(net: Path) -> onnx.ModelProto:
    """The graph of the action and state alone, with a batch of one."""
    model = onnx.load(net / "policy.onnx")
    for value in (*model.graph.input, *model.graph.output):
        for axis in value.type.tensor_type.shape.dim:
            axis.dim_value = axis.dim_value or 1
    if not (net / "case.json").exists():
        return model
    case = json.loads((net / "case.json").read_text())
    inputs = case["observation_inputs"] + [pair[0] for pair in case["state"]]
    outputs = [case["action_output"]] + [pair[1] for pair in case["state"]]
    model = Extractor(onnx.shape_inference.infer_shapes(model)).extract_model(inputs, outputs)
    del model.graph.value_info[:]
    return model


def measure(net: Path) -> list[str]:
    image, model = nets.compiled(net), pruned(net)
    onnx.save(model, nets.WORK / "pruned.onnx")
    job = {
        "image": str(image),
        "onnx": str(nets.WORK / "pruned.onnx"),
        "onnx_runtime": str(next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.*"))),
        "inputs": ports(model.graph.input),
        "outputs": ports(model.graph.output),
        "observations": nets.rows(net / "observations.csv")[:ROWS].tolist(),
        "actions": nets.rows(net / "actions.csv")[:ROWS].tolist(),
    }
    program = ROOT / "target/release/haltere-bench-host"
    times = json.loads(subprocess.check_output(program, input=json.dumps(job), text=True))
    ratio = min(times[peer][0] for peer in ENGINES[1:]) / times["haltere"][0]
    return [
        net.name,
        *("{:,} / {:,}".format(*times[engine]) for engine in ENGINES),
        f"{ratio:.1f}×",
    ]


if __name__ == "__main__":
    recurrent = [case for case in nets.matching_cases() if case.name.endswith(("gru", "lstm"))]
    table = [measure(net) for net in (*nets.SPEED_NETS, *recurrent)]
    write_table("benchmarks.md", "host", ["", *ENGINES, "Median against the faster"], table)
