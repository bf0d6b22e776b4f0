"""What the benchmark sections share: the built command, cycle counts, and tables in the docs."""

import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
HALTERE = ROOT / "target/release/haltere"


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
    command = [*tool, str(elf), function, "--machine", machine, "--json", *options]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr[-2000:])
    return json.loads(result.stdout)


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
