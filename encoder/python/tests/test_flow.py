"""Dense motion, against scenes whose true motion is known."""

import numpy as np
import pytest
from clips import pan, scene

import hevc_me


def test_a_pan_is_found_forwards_and_in_pixels():
    motion = hevc_me.flow(pan(4, 63, 95))
    assert (motion.shape, motion.dtype) == ((3, 63, 95, 2), np.float32)
    assert np.abs(motion[:, :, 32:] - [-2, 0]).max() < 0.05


def errors(change, picture):
    """Of the flow, when `picture` is turned and scaled by `change`. Places are complex numbers."""
    y, x = np.mgrid[-128:128, -160:160]
    place = x + 1j * y
    found = hevc_me.flow([picture(place), picture(place / change)])[0] @ [1, 1j]
    return np.abs(found - place * (change - 1))[24:-24, 24:-24]


def textured(place):
    return scene(place.real, place.imag)


def half_plain(place):
    return 0.5 + (textured(place) - 0.5) * np.clip(-place.imag / 4, 0, 1)


def half_striped(place):
    return np.where(place.imag < 0, textured(place), 0.5 + 0.3 * np.sin(place.imag / 2))


def knitted_in_the_middle(place):
    return np.where(np.abs(place - 60) < 48, 0.5 + 0.3 * np.sin(place.real) * np.sin(place.imag), textured(place))


@pytest.mark.parametrize("picture", [textured, half_plain, half_striped, knitted_in_the_middle])
@pytest.mark.parametrize("change", [np.exp(0.02j), 1.02])
def test_a_rotation_and_a_zoom_are_found_to_a_tenth_of_a_pixel(change, picture):
    assert errors(change, picture).mean() < 0.1


def test_an_object_keeps_its_own_motion():
    y, x = np.mgrid[:192, :256]
    frames = [scene(x, y), scene(x - 1.3, y)]
    frames[0][64:128, 64:128] = frames[1][67:131, 57:121] = scene(y[:64, :64] + 500, x[:64, :64])
    motion = hevc_me.flow(frames)[0]
    assert np.abs(motion[76:116, 76:116] - [-7, 3]).mean() < 0.2
    assert np.abs(motion[:, 160:224] - [1.3, 0]).mean() < 0.05


def test_a_change_of_brightness_is_no_motion():
    y, x = np.mgrid[:96, :128]
    frame = (200 * scene(x, y)).astype(np.uint8)
    assert np.abs(hevc_me.flow([frame, frame + 4])).max() < 0.1


@pytest.mark.parametrize("shape", [(8, 8), (9, 70), (70, 9)])
@pytest.mark.parametrize("block", [8, 64])
def test_blank_frames_of_any_size_are_still(shape, block):
    assert not hevc_me.flow([np.zeros(shape, np.uint8)] * 2, block=block).any()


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
