"""A step from Python, beside ONNX Runtime's `run`, and the time of the import."""

import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

from bench.common import ROOT, write_table

PACKAGE = ROOT / "target/bench/python"
POLICIES = {
    "Pendulum, 64-64": ROOT / "models/pendulum/policy.onnx",
    "Go1, 512-256-128": ROOT / "../shared/onnx-cases/public-playground-go1/policy.onnx",
}
ROWS = 64


def microseconds(step: Callable[[object], object], rows: list[object]) -> float:
    """The median over 200 passes through the rows."""
    passes = timeit.repeat(lambda: [step(row) for row in rows], number=1, repeat=200)
    return float(np.median(passes)) / len(rows) * 1e6


def measure(path: Path) -> list[str]:
    import haltere

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    image, name = haltere.compile(path, quiet=True), session.get_inputs()[0].name
    rows = (
        np.random.default_rng(0).uniform(-1, 1, (ROWS, len(image.observation_names))).astype("f4")
    )
    outputs = [session.get_outputs()[0].name]
    theirs = microseconds(
        lambda feed: session.run(outputs, feed), [{name: row[None]} for row in rows]
    )
    policy = haltere.Policy(image)
    ours = microseconds(lambda row: policy.step(row), list(rows))  # type: ignore[arg-type]
    batch = microseconds(haltere.BatchPolicy(image, ROWS).step, [rows]) / ROWS  # type: ignore[arg-type]
    return [f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}×", f"{batch:.2f}"]


def import_ms() -> float:
    script = "import numpy, time; start = time.perf_counter(); import haltere; print(time.perf_counter() - start)"
    runs = [subprocess.check_output([sys.executable, "-c", script], cwd=PACKAGE) for _ in range(9)]
    return 1e3 * float(np.median([float(it) for it in runs]))


if __name__ == "__main__":
    sys.path.insert(0, str(PACKAGE))
    header = [
        "µs a step",
        "`Policy.step`",
        "ONNX Runtime's `run`",
        "Ratio",
        f"`BatchPolicy` of {ROWS}",
    ]
    table = [[name, *measure(path)] for name, path in POLICIES.items() if path.exists()]
    write_table("python.md", "python", header, table)
    write_table(
        "python.md", "import", ["`import haltere`, after NumPy"], [[f"{import_ms():.0f} ms"]]
    )
