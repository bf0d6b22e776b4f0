"""The `haltere` command."""

import os
import signal
import site
import sys
import sysconfig
from pathlib import Path

from . import _native


def main() -> None:
    """Run it as the Rust program would run, with this Python for `gym:` tasks."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.setdefault("HALTERE_PYTHON", sys.executable)
    package = Path(__file__).parent
    is_users = package.is_relative_to(site.getusersitepackages())
    programs = sysconfig.get_path(
        "scripts", sysconfig.get_preferred_scheme("user" if is_users else "prefix")
    )
    sys.exit(_native.command(["haltere", *sys.argv[1:]], programs, package / "source"))


if __name__ == "__main__":
    main()
