"""Stands in for hevc-me in the tests: it runs the real one, logs each encode, and injects the faults left for it.

A file `SEEK.FAULT` in the folder $FAULTS spoils the next encode that starts at that frame.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path


def main() -> None:
    command = [os.environ["HEVC_ME"], *sys.argv[1:]]
    if command[1] == "encode":
        folder, seek = Path(os.environ["FAULTS"]), command[command.index("--seek") + 1]
        with (folder / "log").open("a") as log:
            print(seek, os.environ.get("CUDA_VISIBLE_DEVICES") or "none", file=log)
        for fault in folder.glob(f"{seek}.*"):
            fault.unlink()
            fail(command, fault.suffix)
    os.execv(command[0], command)


def fail(command: list[str], fault: str) -> None:
    """Passes on the start of the stream first."""
    with subprocess.Popen(command, stdout=subprocess.PIPE) as encoder:
        assert encoder.stdout
        os.write(sys.stdout.fileno(), encoder.stdout.read(200))
        encoder.kill()
    if fault == ".kill-worker":
        os.kill(os.getppid(), signal.SIGKILL)
    if fault == ".kill-encoder":
        os.kill(os.getpid(), signal.SIGKILL)
    sys.exit("injected failure")


if __name__ == "__main__":
    main()
