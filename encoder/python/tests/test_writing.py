"""What a reader finds in the files."""

import logging
import re
import runpy
import stat
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from clips import decode, pan, psnr
from PIL import Image

import hevc_me


@pytest.mark.parametrize("extension", ["mp4", "mov", "mkv", "ts", "hevc"])
def test_each_format_holds_the_frames(tmp_path, extension):
    path = tmp_path / f"clip.{extension}"
    hevc_me.write(path, pan(), fps=30, crf=12)
    assert psnr(decode(path), pan()) > 33
    assert list(tmp_path.iterdir()) == [path]


def test_write_encode_and_writer_give_the_same_bytes(tmp_path):
    frames, keywords = pan(), {"fps": 30, "backend": "cpu"}
    hevc_me.write(tmp_path / "whole.mp4", frames, **keywords)
    with hevc_me.Writer(tmp_path / "streamed.mp4", **keywords) as writer:
        reused = np.empty_like(frames[0])
        for frame in frames[:2]:
            reused[...] = frame
            writer.write(reused)
        writer.write(frames[2:])
    expected = hevc_me.encode(frames, **keywords)
    assert (tmp_path / "whole.mp4").read_bytes() == (tmp_path / "streamed.mp4").read_bytes() == expected


@pytest.mark.parametrize("keywords", [{}, {"range": "full"}, {"output_depth": 10}, {"colormatrix": "smpte170m"}])
def test_a_reader_gets_its_colours_back(tmp_path, keywords):
    colours = np.array([[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255], [0, 0, 0], [200, 120, 40]], np.uint8)
    hevc_me.write(tmp_path / "a.mp4", np.broadcast_to(colours[:, None, None], (6, 32, 32, 3)), qp=0, **keywords)
    assert np.abs(decode(tmp_path / "a.mp4").astype(int) - colours[:, None, None]).max() <= 3
    with av.open(tmp_path / "a.mp4") as file:
        codec = file.streams.video[0].codec_context
        assert (codec.colorspace, codec.color_primaries, codec.color_trc) == (
            6 if "colormatrix" in keywords else 1,
            1,
            1,
        )


@pytest.mark.parametrize("extension", ["mp4", "mkv"])
def test_every_frame_can_be_reached_by_a_seek(tmp_path, extension):
    path = tmp_path / f"clip.{extension}"
    hevc_me.write(path, pan(45), fps=30, keyint=20)
    in_order = decode(path)
    with av.open(path) as file:
        stream = file.streams.video[0]
        times = [frame.pts for frame in file.decode(stream)]
        for time, expected in reversed(list(zip(times, in_order, strict=True))):
            file.seek(time, stream=stream)
            found = next(frame for frame in file.decode(stream) if frame.pts >= time)
            assert np.array_equal(found.to_ndarray(format="rgb24"), expected)
    # On one thread, OpenCV can return a frame from before its last seek.
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 2])
    in_order = [capture.read()[1] for _ in range(45)]
    for index in reversed(range(45)):
        capture.set(cv2.CAP_PROP_POS_FRAMES, index)
        assert np.array_equal(capture.read()[1], in_order[index]), index


@pytest.mark.parametrize(
    ("fps", "rate"),
    [(None, 25), (np.int64(30), 30), (12.5, 12.5), (29.97, Fraction(30000, 1001)), (Fraction(7, 3), Fraction(7, 3))],
)
def test_the_frame_rate_is_any_kind_of_number(tmp_path, fps, rate):
    hevc_me.write(tmp_path / "a.mp4", pan(), fps=fps)
    with av.open(tmp_path / "a.mp4") as file:
        assert file.streams.video[0].average_rate == rate


def test_keywords_are_the_long_flags(tmp_path):
    frames = pan(8)
    sizes = [len(hevc_me.encode(frames, crf=crf, preset="ultrafast")) for crf in (10, 40)]
    assert sizes[0] > sizes[1]
    assert hevc_me.encode(frames, scenecut=False, aud=False, hash=False) == hevc_me.encode(frames, no_scenecut=True)
    closed = hevc_me.encode(frames, keyint=4)
    assert hevc_me.encode(frames, keyint=4, open_gop=None) == closed != hevc_me.encode(frames, keyint=4, open_gop=True)
    hevc_me.write(tmp_path / "a.mp4", frames, keyint=3, min_keyint=3, bitrate="80k", hash=True)
    with av.open(tmp_path / "a.mp4") as file:
        assert [frame.key_frame for frame in file.decode(video=0)] == [index % 3 == 0 for index in range(8)]


def test_notices_become_warnings_and_log_records(caplog, capfd):
    with pytest.warns(RuntimeWarning, match="--aq-mode is ignored") as caught, caplog.at_level(logging.INFO, "hevc_me"):
        hevc_me.encode(pan(), aq_mode=2, backend="cpu")
    assert [warning.filename for warning in caught] == [__file__]
    assert "search on cpu" in caplog.text
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("how", "rows", "columns"), [("crop", range(46), range(62)), ("pad", [*range(47), 46], [*range(63), 62])]
)
def test_an_odd_size_is_cropped_or_padded_on_request(how, rows, columns):
    frames = pan(3, 47, 63)
    assert hevc_me.encode(frames, odd_size=how) == hevc_me.encode(frames[:, rows][:, :, columns])


def test_masks_and_depth_maps_come_back_exactly():
    grey = pan()[..., :1]
    assert np.array_equal(decode(hevc_me.encode(grey, lossless=True), "gray"), grey[..., 0])
    masks = grey[..., 0] > 128
    assert np.array_equal(decode(hevc_me.encode(list(masks), lossless=True), "gray"), 255 * masks)
    depths = np.random.default_rng(1).integers(0, 1024, (3, 1, 24, 32), np.uint16)
    assert np.array_equal(decode(hevc_me.encode(depths, lossless=True), "yuv420p10le")[:, :24], depths[:, 0])


def test_lossless_rgb_is_not_claimed_to_be_exact():
    with pytest.warns(RuntimeWarning, match="converting RGB"):
        assert psnr(decode(hevc_me.encode(pan(), lossless=True)), pan()) > 35


@pytest.mark.parametrize("later", [np.uint8, np.float32])
def test_nor_is_grey_that_has_to_be_scaled(later):
    with pytest.warns(RuntimeWarning, match="is not exact") as caught:
        hevc_me.encode([np.ones((16, 16), kind) for kind in (np.uint16, later, later)], lossless=True)
    assert len(caught) == 1


@pytest.mark.parametrize("mode", ["P", "HSV", "YCbCr", "CMYK"])
def test_an_image_is_written_in_the_colours_that_it_shows(mode):
    images = [Image.new("RGB", (16, 16), colour).convert(mode) for colour in ("red", "lime", "blue")]
    assert np.abs(decode(hevc_me.encode(images, qp=0))[:, 8, 8] - 255 * np.eye(3)).max() <= 4


def test_a_file_is_replaced_through_its_link_and_keeps_its_permissions(tmp_path):
    (tmp_path / "old.mp4").write_text("old")
    (tmp_path / "old.mp4").chmod(0o640)
    (tmp_path / "link.mp4").symlink_to("old.mp4")
    hevc_me.write(tmp_path / "link.mp4", pan())
    assert (tmp_path / "link.mp4").is_symlink() and len(decode(tmp_path / "old.mp4")) == 5
    assert stat.S_IMODE((tmp_path / "old.mp4").stat().st_mode) == 0o640


def test_the_example_in_the_readme_runs(tmp_path, monkeypatch):
    readme = (Path(__file__).parents[3] / "README.md").read_text()
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1])
    runpy.run_path("example.py")
    assert decode("clip.mp4").shape == (60, 240, 320, 3)
