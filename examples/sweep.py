"""Sweep seeds and settings with Ray Tune, which runs one `haltere train --json` for each trial.

    python sweep.py Pendulum-v1 --out runs/sweep --seeds 3 --vary learning_rate 0.001 0.005

Anything after `--` goes to every `haltere train`. It needs `pip install "ray[tune]"`.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

# Keep Ray on this computer: listen on loopback only, send no usage report, and make its HTTP
# probes for a cloud provider fail before they connect. Ray reads these when it is imported.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
os.environ.update(http_proxy="http://", no_proxy="", NO_PROXY="")

import pandas
import ray
from ray import tune

# From episodes that did not help to choose the policy, so that trials compare fairly.
SCORE = "unseen_return"


def train(config: dict[str, Any], command: list[str], folder: Path, out: Path) -> Any:
    """One trial. It runs in the caller's `folder`, so that relative paths keep their meaning."""
    run = out / "runs" / tune.get_context().get_trial_id()
    settings = [f"--set={key}={value}" for key, value in config.items()]
    command = [*command, *settings, f"--out={run}", "--json"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    return json.loads(result.stdout)


def read_arguments() -> argparse.Namespace:
    """Our own options, and as `rest` those after `--`."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("env", help="the task, such as Pendulum-v1 or gym:Hopper-v5")
    parser.add_argument("--out", type=Path, required=True, help="a new folder for the trials")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each setting (default: 3)")
    parser.add_argument(
        "--vary",
        nargs="+",
        action="append",
        default=[],
        metavar=("KEY", "VALUE"),
        help="a setting and its values; repeat it for a grid",
    )
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments = parser.parse_args(sys.argv[1:end], argparse.Namespace(rest=sys.argv[end + 1 :]))
    if arguments.seeds < 1 or any(len(words) < 2 for words in arguments.vary):
        parser.error("give at least one seed, and at least one value after each --vary KEY")
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists already: choose another --out")
    return arguments


def main() -> None:
    """Run the grid, and rank the settings by their mean over the seeds."""
    arguments = read_arguments()
    haltere = shutil.which("haltere") or sys.exit("error: put haltere on your PATH")
    grid = {key: values for key, *values in arguments.vary}
    space = {"seed": list(range(arguments.seeds)), **grid}
    command = [haltere, "train", arguments.env, *arguments.rest]
    out = arguments.out.resolve()

    ray.init(address="local", include_dashboard=False)
    results = tune.Tuner(
        tune.with_parameters(train, command=command, folder=Path.cwd(), out=out),
        param_space={key: tune.grid_search(values) for key, values in space.items()},
        run_config=tune.RunConfig(storage_path=str(out), name="ray", verbose=0),
    ).fit()

    finished = [{**trial.metrics, **trial.config} for trial in results if not trial.error]
    if finished:
        groups = pandas.DataFrame(finished).groupby([*grid] or "task")
        scores = groups[SCORE].agg(["mean", "min", "max", "count"])
        scores = scores.sort_values("mean", ascending=False)
        scores.to_csv(out / "scores.csv")
        print(scores.to_string(float_format="%.1f"))
        print("best policy:", max(finished, key=lambda trial: trial[SCORE])["policy"])
    if results.errors:
        sys.exit(
            f"error: {results.num_errors} of {len(results)} trials failed; each says why above"
        )


if __name__ == "__main__":
    main()
