"""Writes the policies and observation files that `run.py` times, into the current folder."""

import shutil
from itertools import cycle, islice
from pathlib import Path

from bench import nets
from bench.common import ROOT

MEDIUM = ROOT / "bench/nets/medium-relu"


def main() -> None:
    shutil.copy(ROOT / "models/pendulum/policy.onnx", "pendulum.onnx")
    shutil.copy(MEDIUM / "policy.onnx", "22kB.onnx")
    for name, width in (("220kB", 225), ("10MB", 1580)):
        net = nets.random_net((13, width, width, 4), "Relu")
        shutil.copy(net / "policy.onnx", f"{name}.onnx")
    Path("spec.toml").write_text('[action]\nmapping = "none"\n')

    lines = nets.write_uniform_rows(Path("10000.csv"), 10_000, 13, seed=0).read_text().splitlines()
    for count in (1_000, 100_000, 1_000_000):
        with open(f"{count}.csv", "w") as file:
            file.writelines(f"{line}\n" for line in islice(cycle(lines), count))


if __name__ == "__main__":
    main()
