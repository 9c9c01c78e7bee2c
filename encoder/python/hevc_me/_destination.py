"""An output that gets its name only once it is whole."""

import errno
import os
import shutil
import tempfile
from pathlib import Path


class Destination:
    """The file is written as `draft`, in a hidden folder beside its place."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        name = os.fspath(path)
        if name == "-":
            raise ValueError("cannot write to standard output: name a file, or use encode() for the bytes")
        # A link is followed, as opening it would be.
        self._path = Path(os.path.realpath(name))
        if self._path.is_dir() or not os.path.basename(name):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), name)
        if self._path.exists() and not self._path.is_file():
            raise ValueError(f"cannot write {name}: it is a pipe or a device, and not a file")
        if self._path.exists() and not os.access(self._path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), name)
        try:
            self._folder = tempfile.mkdtemp(prefix=".hevc-me-", dir=self._path.parent)
        except OSError as error:
            raise OSError(error.errno, error.strerror, name) from None
        self.draft = os.path.join(self._folder, os.path.basename(name))

    def commit(self) -> None:
        """Gives the draft its name, and the permissions of any file that had it."""
        if self._path.exists():
            shutil.copymode(self._path, self.draft)
        os.replace(self.draft, self._path)

    def clean_up(self) -> None:
        """Removes the folder, with any draft."""
        shutil.rmtree(self._folder, ignore_errors=True)
