"""The `hevc-me` command."""

import os
import signal
import sys

from . import _native


def main() -> int:
    """Runs the command, and returns its exit status."""
    # The command has its own way to stop.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.update(_native.driver_environment())
    return _native.command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
