"""Bad input gets an error that names its cause, and harms no file."""

import os

import numpy as np
import pytest
from clips import Tensor, decode, pan

import hevc_me

FRAMES = pan(3, 16, 24)


def with_value(value, dtype=np.float32):
    frames = np.zeros(FRAMES.shape, dtype)
    frames[2, 15, 23, 2] = value
    return frames


def failing():
    yield from FRAMES
    raise KeyError("the producer failed")


@pytest.fixture
def old(tmp_path):
    """A file that must stay as it is, and alone."""
    path = tmp_path / "old.mp4"
    path.write_text("kept")
    yield path
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "kept"


@pytest.mark.parametrize(
    ("frames", "error", "cause"),
    [
        (FRAMES[0], ValueError, r"shape is \(16, 24, 3\).*give \[frame\]"),
        (FRAMES[..., 0], ValueError, r"frames\[..., None\]"),
        (np.zeros((2, 16, 16, 4), np.uint8), ValueError, "no alpha"),
        (np.zeros((1, 2, 16, 16, 3), np.uint8), ValueError, r"shape is \(1, 2, 16, 16, 3\)"),
        (FRAMES[:, :15], ValueError, "24x15.*odd_size"),
        (FRAMES[:, :4], ValueError, "24x4 is past the limits"),
        (FRAMES[:, :0], ValueError, "24x0 is past the limits"),
        (np.broadcast_to(np.uint8(0), (1, 8, 1 << 33, 3)), ValueError, "past the limits"),
        (FRAMES[:0], ValueError, "no frames"),
        ([], ValueError, "no frames"),
        ([FRAMES[0], FRAMES[1, :8]], ValueError, "frame 1 is 24x8 RGB, but the first was 24x16 RGB"),
        ([FRAMES[0], FRAMES[1, ..., 0]], ValueError, "frame 1 is 24x16 grey"),
        (FRAMES.astype(np.int64), TypeError, "type is int64"),
        (Tensor(FRAMES.astype(np.int8)), TypeError, "type is int8"),
        ([None], TypeError, "type is object"),
        (["a.png"], TypeError, "not str: decode"),
        (7, TypeError, "not int"),
        ("clip.mp4", TypeError, "not str"),
        (FRAMES.astype(np.uint16), ValueError, "only for grey"),
        (with_value(1024, np.uint16)[..., 2:], ValueError, "frame 2 has the value 1024, but ten bits"),
        (with_value(255), ValueError, "frame 2 has the value 255, but floats must be from 0 to 1"),
        (with_value(-0.5, np.float16), ValueError, "value -0.5"),
        (with_value(np.nan, np.float16), ValueError, "value NaN"),
        (with_value(np.nan), ValueError, "value NaN"),
        (with_value(1e300, np.float64), ValueError, "value inf"),
        (failing(), KeyError, "the producer failed"),
    ],
)
def test_bad_frames(old, frames, error, cause):
    with pytest.raises(error, match=cause):
        hevc_me.write(old, frames)


@pytest.mark.parametrize(
    ("keywords", "error", "cause"),
    [
        ({"quality": 5}, TypeError, "'quality'.*no such flag"),
        ({"quality": None}, TypeError, "'quality'.*no such flag"),
        ({"recon": "a.yuv"}, TypeError, "'recon'.*no meaning here"),
        ({"help": True}, TypeError, "'help'"),
        ({"crf": 99}, ValueError, "the CRF is 99"),
        ({"crf": True}, ValueError, "crf takes a value"),
        ({"lossless": 1}, ValueError, "lossless takes True or False"),
        ({"preset": "quick"}, ValueError, "'quick'.*ultrafast"),
        ({"fps": 0}, ValueError, "a rate above 0"),
        ({"crf": 20, "lossless": True}, ValueError, "cannot be used with"),
        ({"lossless": True, "coder": "gpu"}, ValueError, "only the CPU codes losslessly"),
        ({"colormatrix": "ictcp"}, ValueError, "needs a colour matrix"),
        ({"backend": "wgpu", "device": 99}, RuntimeError, "no device 99"),
    ],
)
def test_bad_keywords(old, keywords, error, cause):
    with pytest.raises(error, match=cause):
        hevc_me.write(old, FRAMES, **keywords)


@pytest.mark.parametrize(
    ("name", "error", "cause"),
    [
        ("missing/a.mp4", FileNotFoundError, "missing/a.mp4"),
        (".", IsADirectoryError, "directory"),
        ("a.gif", ValueError, r"cannot write a\.gif: name the output \.mp4, \.mov"),
        ("a", ValueError, "cannot write a: name the output"),
        ("new/", IsADirectoryError, "new/"),
        ("a.m3u8", ValueError, "HLS"),
    ],
)
def test_bad_names(old, name, error, cause):
    with pytest.raises(error, match=cause):
        hevc_me.Writer(os.path.join(old.parent, name))


def test_grey_is_not_tagged_with_a_range_that_it_lacks(old):
    with pytest.raises(ValueError, match="leave range out"):
        hevc_me.write(old, FRAMES[..., :1], range="limited")


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe.hevc")
    with pytest.raises(ValueError, match="a pipe or a device"):
        hevc_me.write(tmp_path / "pipe.hevc", FRAMES)


def test_a_block_that_raises_writes_nothing(old):
    with pytest.raises(ZeroDivisionError), hevc_me.Writer(old) as writer:
        writer.write(FRAMES)
        raise ZeroDivisionError
    with pytest.raises(ValueError, match="is closed"):
        writer.write(FRAMES)


def test_a_forgotten_writer_says_so(old):
    with pytest.warns(RuntimeWarning, match="never closed"):
        hevc_me.Writer(old).write(FRAMES)


def test_a_refused_frame_leaves_the_writer_usable(tmp_path):
    with hevc_me.Writer(tmp_path / "a.mp4") as writer:
        writer.write(FRAMES[0])
        with pytest.raises(ValueError, match="frame 1"):
            writer.write(FRAMES[1] * 1.0)
        writer.write(FRAMES[2])
        assert not (tmp_path / "a.mp4").exists()
    writer.close()
    assert len(decode(tmp_path / "a.mp4")) == 2


def test_a_refused_array_adds_no_frame_and_settles_no_size(tmp_path):
    with hevc_me.Writer(tmp_path / "a.mp4", backend="cpu") as writer:
        with pytest.raises(ValueError, match="frame 0"):
            writer.write(np.full((32, 32), 5000, np.uint16))
        writer.write(FRAMES)
        with pytest.raises(ValueError, match="frame 5"):
            writer.write(with_value(1.1))
    assert (tmp_path / "a.mp4").read_bytes() == hevc_me.encode(FRAMES, backend="cpu")
