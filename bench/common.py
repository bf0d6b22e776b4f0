"""What the benchmark sections share: the built command, cycle counts, and tables in the docs."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
HALTERE = ROOT / "target/release/haltere"


def output(*command: object) -> str:
    """Run a command from the checkout's root, and return its output. Exit if it fails."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, check=False, cwd=ROOT)
    if result.returncode != 0:
        sys.exit(result.stderr[-2000:])
    return result.stdout


def haltere(*arguments: object) -> Any:
    """Run haltere, and return the object that it prints."""
    return json.loads(output(HALTERE, *arguments, "--json"))


def run_parts(*parts: Callable[[], None]) -> None:
    """Run the parts that the command line names, or all of them."""
    by_name = {part.__name__: part for part in parts}
    if not set(sys.argv[1:]) <= set(by_name):
        sys.exit(f"error: the parts are {', '.join(by_name)}")
    for name in sys.argv[1:] or by_name:
        by_name[name]()


def rltools_headers() -> Path:
    """RLtools' C++ headers, from its Python package."""
    folder = ROOT / "target/bench/rltools"
    if not folder.is_dir():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*pip, f"--target={folder}", "rltools==2.2.1"], check=True)
    return folder / "rltools/external/rl_tools/include"


def cycles(elf: Path | str, function: str, machine: str = "mps2-an386", *options: str) -> Any:
    """Return the report of tools/m4-cycles: `cycles` and `instructions`, each min/median/max."""
    tool = [sys.executable, str(ROOT / "tools/m4-cycles")]
    return json.loads(output(*tool, elf, function, "--machine", machine, "--json", *options))


def write_table(
    page: str, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Print a table, and put it between its markers in docs/PAGE."""
    lines = [header, ["---"] * len(header), *rows]
    table = "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)
    print(f"\n{name}\n{table}", flush=True)
    path = ROOT / "docs" / page
    opening, closing = f"<!-- table:{name} -->", "<!-- /table -->"
    before, found, rest = path.read_text().partition(opening)
    if not found or closing not in rest:
        sys.exit(f"{path} has no {opening} followed by {closing}")
    path.write_text(f"{before}{opening}\n{table}{rest[rest.index(closing) :]}")
