"""Dense motion, against scenes whose true motion is known."""

import numpy as np
import pytest
from clips import pan, scene

import hevc_me


def test_a_pan_is_found_forwards_and_in_pixels():
    motion = hevc_me.flow(pan(4, 63, 95))
    assert (motion.shape, motion.dtype) == ((3, 63, 95, 2), np.float32)
    assert np.array_equal(np.unique(motion[:, :, 32:].reshape(-1, 2), axis=0), [[-2, 0]])


@pytest.mark.parametrize("change", [np.exp(0.02j), 1.02])
def test_a_rotation_and_a_zoom_are_found_to_a_tenth_of_a_pixel(change):
    y, x = np.mgrid[-80:80, -96:96]
    place = x + 1j * y
    frames = [scene(source.real, source.imag) for source in (place, place / change)]
    found = hevc_me.flow(frames)[0] @ [1, 1j]
    assert np.abs(found - place * (change - 1))[24:-24, 24:-24].mean() < 0.1


@pytest.mark.parametrize(
    ("count", "keywords", "error", "cause"),
    [
        (1, {}, ValueError, "at least two frames"),
        (2, {"block": 12}, ValueError, "8, 16, 32 or 64"),
        (2, {"crf": 20}, TypeError, "'crf'"),
    ],
)
def test_bad_requests_name_their_cause(count, keywords, error, cause):
    with pytest.raises(error, match=cause):
        hevc_me.flow(pan(count), **keywords)
