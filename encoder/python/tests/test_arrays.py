"""The same pixels give the same bytes, however they come."""

import ctypes

import numpy as np
import pytest
from clips import Tensor, decode, pan

import hevc_me

FRAMES = pan(3, 24, 40)


def encode(frames):
    return hevc_me.encode(frames, qp=4, preset="ultrafast", backend="cpu")


class OldTensor(Tensor):
    def __dlpack__(self, stream=None):
        return super().__dlpack__()


class Gradient:
    requires_grad = True
    __dlpack__ = None

    def detach(self):
        return Tensor(FRAMES)


class Distant:
    """A tensor on a device that the encoder cannot read."""

    __dlpack__ = None

    def __init__(self, device):
        self.__dlpack_device__ = lambda: device

    def cpu(self):
        return Tensor(FRAMES)


class Bfloat16(Tensor):
    """NumPy has no such type, so this changes the type's code in the capsule of its bits."""

    def __dlpack__(self, **keywords):
        capsule = super().__dlpack__()
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        ctypes.c_uint8.from_address(
            pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor") + 20
        ).value = 4
        return capsule


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


FORMS = {
    "channels first": lambda: FRAMES.transpose(0, 3, 1, 2).copy(),
    "a view with channels first": lambda: FRAMES.transpose(0, 3, 1, 2),
    "Fortran's order": lambda: np.asfortranarray(FRAMES),
    "BGR, reversed": lambda: FRAMES[..., ::-1].copy()[..., ::-1],
    "every axis reversed": lambda: np.flip(np.flip(FRAMES).copy()),
    "RGBA, cut": lambda: np.pad(FRAMES, [(0, 0), (1, 1), (2, 2), (0, 1)])[:, 1:-1, 2:-2, :3],
    "float16": lambda: (FRAMES / 255).astype(np.float16),
    "float32 with channels first": lambda: (FRAMES / 255).astype(np.float32).transpose(0, 3, 1, 2).copy(),
    "float64, a little off": lambda: FRAMES / 255 + 0.001,
    "big-endian": lambda: (FRAMES / 255).astype(">f4"),
    "unaligned": lambda: unaligned(FRAMES / 255),
    "a buffer": lambda: memoryview(FRAMES.tobytes()).cast("B", FRAMES.shape),
    "a list": lambda: list(FRAMES),
    "a generator": lambda: (frame.transpose(2, 0, 1) / 255 for frame in FRAMES),
    "batches": lambda: iter([FRAMES[:2], FRAMES[:0], FRAMES[2:]]),
    "DLPack": lambda: Tensor(FRAMES),
    "DLPack with strides": lambda: Tensor(np.asfortranarray(FRAMES / 255)[..., ::-1].copy("F")[..., ::-1]),
    "DLPack without a version": lambda: OldTensor(FRAMES),
    "a tensor with a gradient": Gradient,
    "a tensor on Metal": lambda: Distant((8, 0)),
    "a tensor on a CUDA device that does not open": lambda: Distant((2, 999)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_bytes(form):
    assert encode(FORMS[form]()) == encode(FRAMES)


def test_bfloat16_is_the_upper_half_of_float32():
    bits = (FRAMES / 255).astype(np.float32).view(np.uint32) >> 16
    assert encode(Bfloat16(bits.astype(np.uint16))) == encode((bits << 16).view(np.float32))


@pytest.mark.parametrize(("depth", "layout"), [(8, "yuv420p"), (10, "yuv420p10le")])
def test_every_float16_is_rounded_to_the_nearest_level(depth, layout):
    values = np.arange(128 * 122, dtype=np.uint16).clip(0, 0x3C00).view(np.float16).reshape(1, 128, 122, 1)
    with pytest.warns(RuntimeWarning, match="not exact"):
        video = hevc_me.encode(values, lossless=True, output_depth=depth)
    assert np.array_equal(decode(video, layout)[:, :128], np.rint(values[..., 0].astype(np.float32) * (2**depth - 1)))


def test_a_frame_that_several_threads_read_is_whole():
    small = np.random.default_rng(2).integers(0, 256, (1, 1, 1023, 1), np.uint8)
    frames = np.broadcast_to(small, (1, 1, 1023, 1030))
    keywords = {"threads": 3, "odd_size": "pad", "preset": "ultrafast", "backend": "cpu"}
    assert hevc_me.encode(frames / 255, **keywords) == hevc_me.encode(frames, **keywords)
