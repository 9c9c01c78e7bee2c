"""What the calls of one process share: the open contexts, and the way to the user for what the encoder says."""

import atexit
import logging
import os
import sys
import warnings
from collections.abc import Iterable
from typing import SupportsFloat, TypeAlias

from . import _native

# Numbers and booleans may be NumPy's too.
Keyword: TypeAlias = SupportsFloat | str | os.PathLike[str] | None

_log = logging.getLogger("hevc_me")
# By their number of threads.
_contexts: dict[int, _native.Context] = {}
_has_lost_gpu = False


def prepare(
    keywords: Iterable[tuple[str, Keyword]], *, for_flow: bool = False
) -> tuple[_native.Context, _native.Options]:
    """Checks a call's keywords, of which a later overrules an earlier, and finds the context to run it in."""
    given = [(name, None if value is None else _spell(value)) for name, value in keywords]
    options = _native.Options(given, for_flow=for_flow, has_lost_gpu=_has_lost_gpu)
    tell(options.notices)
    if options.threads not in _contexts:
        os.environ.update(_native.driver_environment())
        _contexts.setdefault(options.threads, _native.Context(options.threads))
    return _contexts[options.threads], options


def _spell(value: Keyword) -> bool | str:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    # NumPy's booleans are no `bool`.
    return bool(value) if str(value) in ("True", "False") and not isinstance(value, str) else str(value)


def tell(notices: Iterable[tuple[bool, str]]) -> None:
    """Passes on warnings as the caller's own, and logs the rest."""
    for is_warning, text in notices:
        if not is_warning:
            _log.info("%s", text)
            continue
        level = 1
        while sys._getframe(level - 1).f_back and sys._getframe(level - 1).f_globals.get("__package__") == __package__:
            level += 1
        warnings.warn(text, RuntimeWarning, stacklevel=level)


def _after_fork() -> None:
    """A child has none of its parent's threads, and cannot use a driver that the parent has started."""
    global _has_lost_gpu
    _has_lost_gpu |= any(context.has_sought_gpu for context in _contexts.values())
    _contexts.clear()


# A device that is still open when its driver shuts down can crash the exit.
atexit.register(_contexts.clear)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
