"""Hands any library's array to the native half: as a DLPack capsule, or as a NumPy view of its buffer."""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from . import _native

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class SupportsDLPack(Protocol):
    """A tensor of PyTorch, JAX or CuPy, say."""

    def __dlpack_device__(self) -> tuple[Any, Any]: ...


class SupportsArrayInterface(Protocol):
    """An image of Pillow's, say."""

    @property
    def __array_interface__(self) -> Any: ...


class Dataset(Protocol):
    """Frames by number, up to an `IndexError`."""

    def __getitem__(self, index: int, /) -> Any: ...


Array: TypeAlias = "SupportsDLPack | SupportsArrayInterface | ArrayLike"
Frames: TypeAlias = "Array | Iterable[Array] | Dataset"

# Pillow's modes whose numbers are neither RGB nor grey: indices into a palette, or other colour spaces.
_OTHER_COLOURS = ("P", "HSV", "YCbCr", "LAB", "CMYK")
# DLPack's device types: the CPU and pinned memory, and then CUDA's device and managed memory.
_HOST = (1, 3)
_CUDA = (2, 13)


def pieces(frames: Any) -> Iterator[tuple[object, bool]]:
    """The arrays that make up a clip, each with whether it is the whole."""
    is_array = hasattr(frames, "__dlpack__") or hasattr(frames, "__array_interface__") or _has_buffer(frames)
    if is_array:
        return iter([(frames, True)])
    if isinstance(frames, str) or not (isinstance(frames, Iterable) or hasattr(frames, "__getitem__")):
        raise TypeError(f"frames must be an array or an iterable of arrays, not {type(frames).__name__}")
    return ((frame, False) for frame in frames)


def _has_buffer(candidate: Any) -> bool:
    try:
        memoryview(candidate).release()
    except TypeError:
        return False
    return True


def export(array: Any, context: _native.Context) -> object:
    """The array's memory, without a copy wherever the encoder can reach it."""
    # The command has no use for NumPy, which takes a tenth of a second to import.
    import numpy as np

    if isinstance(array, str | bytes | os.PathLike):
        raise TypeError(f"a frame must be an array, not {type(array).__name__}: decode the image first")
    if getattr(array, "mode", None) in _OTHER_COLOURS:
        array = array.convert("RGB")
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack__"):
        view = np.asarray(array)
        return view if view.dtype.isnative else view.astype(view.dtype.newbyteorder("="))
    if getattr(array, "requires_grad", False):
        array = array.detach()
    try:
        kind, ordinal = array.__dlpack_device__()
        if kind in _HOST:
            return _capsule(array)
        if kind in _CUDA and (stream := context.cuda_stream(ordinal)) is not None:
            return _capsule(array, stream=stream)
    except BufferError:
        # It is spread over several devices, say, and its owner can still copy it.
        pass
    return _host_copy(array)


def _capsule(array: Any, **stream: int) -> object:
    try:
        return array.__dlpack__(max_version=(1, 0), **stream)
    except TypeError:
        return array.__dlpack__(**stream)


def _host_copy(array: Any) -> object:
    """By PyTorch's way, CuPy's, or that of the rest."""
    import numpy as np

    if hasattr(array, "cpu"):
        return _capsule(array.cpu())
    return np.asarray(array.get() if hasattr(array, "get") else array)
