"""Frames to a file, or to bytes."""

import atexit
import contextlib
import operator
import os
import tempfile
import threading
import warnings
import weakref
from pathlib import Path
from types import TracebackType

from . import _native
from ._arrays import Array, Frames, export, pieces
from ._destination import Destination
from ._session import Keyword, prepare, tell


class _Encode:
    """One file on its way, for any number of threads."""

    def __init__(self, path: str | os.PathLike[str], keywords: dict[str, Keyword], array_count: int | None) -> None:
        # Readers seek to the keyframe at or before a time, and lose the pictures that an open one comes ahead of.
        self._context, options = prepare([("open_gop", False), *keywords.items()])
        self._name, self._owner, self._lock = os.fspath(path), os.getpid(), threading.RLock()
        self._is_closing = self._was_forgotten = False
        self._destination = Destination(path)
        try:
            self._stream: _native.Stream | None = _native.Stream(
                self._context, options, self._destination.draft, array_count
            )
        except BaseException:
            self._destination.clean_up()
            raise

    def _check_process(self) -> None:
        if os.getpid() != self._owner:
            raise RuntimeError(f"the writer of {self._name} belongs to the process that made it")

    def write(self, frames: object, is_clip: bool) -> None:
        self._check_process()
        with self._lock:
            if self._stream is None or self._is_closing:
                raise ValueError(f"the writer of {self._name} is closed")
            tell(self._stream.write(export(frames, self._context), is_clip))

    def finish(self) -> None:
        """If Ctrl-C interrupts it, the frames are kept for another call."""
        self._check_process()
        with self._lock:
            if self._was_forgotten:
                raise RuntimeError(f"{self._name} was not written: its Writer was closed only after hevc_me's own exit")
            if (stream := self._stream) is None:
                return
            self._is_closing = True
            try:
                search, notices = stream.finish()
                # A signal's handler may have closed it meanwhile.
                if self._stream is None:
                    return
                self._destination.commit()
            except Exception:
                self.abandon()
                raise
            self.abandon()
        tell([(False, f"wrote {self._name} with {search}"), *notices])

    def abandon(self) -> bool:
        """Returns whether it was still open. A forked child leaves it to its parent."""
        if os.getpid() != self._owner:
            return False
        with self._lock:
            stream, self._stream = self._stream, None
            if stream is not None:
                try:
                    stream.abandon()
                finally:
                    self._destination.clean_up()
            return stream is not None

    def release(self) -> None:
        """Ends it once its `Writer` has gone, or the program does."""
        _unreleased.discard(self)
        try:
            if self._is_closing and os.getpid() == self._owner:
                self.finish()
        finally:
            if self.abandon():
                self._was_forgotten = True
                message = f"{self._name} was not written: its Writer was never closed"
                warnings.warn(message, RuntimeWarning, stacklevel=1)


_unreleased: set[_Encode] = set()


# Registered on import, it runs after the program's own handlers. The hook of `weakref.finalize` would run before them.
@atexit.register
def _release_all() -> None:
    with contextlib.ExitStack() as releases:
        for job in list(_unreleased):
            releases.callback(job.release)


class Writer:
    """Writes a video frame by frame. The extension chooses the format: `.mp4`, `.mov`, `.mkv`, `.ts` or `.hevc`.

    The file gets its name when the writer is closed. If its `with` block raises, the name keeps what it had.
    """

    def __init__(self, path: str | os.PathLike[str], **keywords: Keyword) -> None:
        self._encode = _Encode(path, keywords, None)
        _unreleased.add(self._encode)
        weakref.finalize(self, self._encode.release).atexit = False

    def write(self, frame: Array) -> None:
        """Adds a frame of shape (H, W, C), (C, H, W) or (H, W), or several along a first axis of four.

        The array may be changed as soon as this returns. One that is refused adds nothing, and the writer can go on.
        """
        self._encode.write(frame, False)

    def close(self) -> None:
        """Completes the file, also from a signal's handler. If it is interrupted, the next call or the exit goes on."""
        self._encode.finish()

    def abort(self) -> None:
        """Stops without a file."""
        self._encode.abandon()

    def __enter__(self) -> "Writer":  # noqa: PYI034 (Self needs Python 3.11)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if kind is None:
                self.close()
        finally:
            self.abort()


def write(path: str | os.PathLike[str], frames: Frames, **keywords: Keyword) -> None:
    """Writes a video: an array of shape (T, H, W, C) or (T, C, H, W), or any iterable of what `Writer.write` takes.

    C is 3 for RGB or 1 for grey. Values are uint8, or floats from 0 to 1. After an error, `path` has what it had.
    """
    arrays = pieces(frames)
    job = _Encode(path, keywords, operator.length_hint(frames) or None)
    try:
        for array, is_clip in arrays:
            job.write(array, is_clip)
        job.finish()
    finally:
        job.abandon()


def encode(frames: Frames, **keywords: Keyword) -> bytes:
    """Returns the MP4 that `write` would write."""
    with tempfile.TemporaryDirectory(prefix="hevc-me-") as folder:
        path = Path(folder, "video.mp4")
        write(path, frames, **keywords)
        return path.read_bytes()
