"""Frames for the tests, and independent readers of what is written."""

import io

import av
import numpy as np


def scene(x, y):
    """Waves of many lengths and directions, from 0 to 1, which never repeat and can move by any fraction."""
    index = np.arange(28)
    frequency, angle = 0.9 * 0.88**index, 2.4 * index
    phase = frequency * (x[..., None] * np.cos(angle) + y[..., None] * np.sin(angle)) + angle**2
    return np.clip(0.5 + 0.035 * np.sin(phase).sum(-1), 0, 1)


def pan(count=5, height=48, width=64):
    """RGB frames of a scene that moves left by two pixels at a time."""
    y, x = np.mgrid[:height, : width + 2 * count]
    wide = np.stack([scene(x / 4 + 40 * channel, y / 4) for channel in range(3)], -1)
    return np.stack([(255 * wide[:, 2 * index : 2 * index + width]).round() for index in range(count)]).astype(np.uint8)


def decode(source, layout="rgb24"):
    with av.open(io.BytesIO(source) if isinstance(source, bytes) else str(source)) as file:
        return np.stack([frame.to_ndarray(format=layout) for frame in file.decode(video=0)])


def psnr(first, second):
    return 10 * np.log10(255**2 / np.mean((first.astype(float) - second) ** 2))


class Tensor:
    """An array that has only DLPack, as another library's has."""

    def __init__(self, array):
        self._array = array

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()

    def __dlpack__(self, **keywords):
        return self._array.__dlpack__(**keywords)
