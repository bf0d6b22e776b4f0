"""Notes and progress, on standard error."""

from __future__ import annotations

import sys

BAR_WIDTH = 30


class Listener:
    """Shows a call's notes, and a bar in a terminal or a notebook."""

    def __init__(self, label: str, quiet: bool) -> None:
        self.label, self.quiet, self.shown = label, quiet or sys.stderr is None, ""
        self.has_bar = not self.quiet and (sys.stderr.isatty() or "ipykernel" in sys.modules)

    def __enter__(self) -> Listener:  # noqa: PYI034 (Python 3.10 has no Self)
        return self

    def __exit__(self, *_: object) -> None:
        self._show("")

    def note(self, text: str) -> None:
        self.say(f"note: {text}")

    def say(self, line: str) -> None:
        if not self.quiet:
            self._show("")
            print(line, file=sys.stderr)

    def progress(self, done: int, total: int) -> None:
        share = min(1.0, done / max(total, 1))
        self._show(f"{self.label} [{'#' * int(BAR_WIDTH * share):{BAR_WIDTH}}] {share:4.0%}")

    def _show(self, line: str) -> None:
        if self.has_bar and line != self.shown:
            print(f"\r{line:{len(self.shown)}}", end="\r", file=sys.stderr, flush=True)
            self.shown = line
