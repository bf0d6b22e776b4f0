"""Sweep seeds and settings with Ray Tune, which runs one `haltere.train` for each trial.

    python sweep.py Pendulum-v1 --out runs/sweep --seeds 3 --vary learning_rate 0.001 0.005

Anything after `--` goes to every `haltere train`. It needs `ray[tune]` beside haltere's package.
"""

import argparse
import dataclasses
import os
import sys
from pathlib import Path
from typing import Any

# Keep Ray on this computer: listen on loopback only, send no usage report, and make its HTTP
# probes for a cloud provider fail before they connect. Ray reads these when it is imported.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
os.environ.update(http_proxy="http://", no_proxy="", NO_PROXY="")

import haltere
import pandas
import ray
from ray import tune

# From episodes that did not help to choose the policy, so that trials compare fairly.
SCORE = "unseen_return"


def train(config: dict[str, Any], env: str, rest: list[str], folder: Path, out: Path) -> Any:
    """One trial. It runs in the caller's `folder`, so that relative paths keep their meaning."""
    run = out / "runs" / tune.get_context().get_trial_id()
    os.chdir(folder)
    result = haltere.train(env, out=run, settings=config, arguments=rest, quiet=True)
    return dataclasses.asdict(result) | {"policy": str(result.policy)}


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
    grid = {key: values for key, *values in arguments.vary}
    space = {"seed": list(range(arguments.seeds)), **grid}
    out = arguments.out.resolve()

    ray.init(address="local", include_dashboard=False)
    results = tune.Tuner(
        tune.with_parameters(
            train, env=arguments.env, rest=arguments.rest, folder=Path.cwd(), out=out
        ),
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
