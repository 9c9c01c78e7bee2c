"""Compares hevc_me with PyAV's libx265 and with OpenCV's optical flow. It needs av and opencv-python-headless.

Usage: compare.py VIDEO...
"""

import io
import sys
import tempfile
import time
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from numpy.typing import NDArray

import hevc_me

Clip = NDArray[np.uint8]
SHAPES = [(256, 256, 30), (640, 360, 60)]
CRFS = [18, 23, 28, 33]
RUNS = 3


def read(source: Any) -> Clip:
    with av.open(source) as file:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])


def fit(frames: Clip, width: int, height: int, count: int) -> Clip:
    """The middle of the first frames, scaled down."""
    _, rows, columns, _ = frames.shape
    scale = min(rows / height, columns / width)
    top, left = int(rows - scale * height) // 2, int(columns - scale * width) // 2
    cut = frames[:count, top : rows - top, left : columns - left]
    return np.stack([cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA) for frame in cut])


def write_with_pyav(path: Path, frames: Clip, crf: int, tune: str | None) -> None:
    with av.open(path, "w") as file:
        options = {"crf": str(crf), "preset": "medium", "x265-params": "log-level=error"}
        stream = file.add_stream("libx265", Fraction(30), options | ({"tune": tune} if tune else {}))
        stream.height, stream.width = frames.shape[1:3]
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        file.mux(stream.encode())


def write_with_hevc_me(path: Path, frames: Clip, crf: int, tune: str | None) -> None:
    hevc_me.write(path, frames, fps=30, crf=crf, tune=tune)


def timed(*calls: Callable[[], object]) -> NDArray[np.float64]:
    """The least wall and CPU seconds of each call. They take turns, so that a busy machine slows all alike."""

    def once(call: Callable[[], object]) -> tuple[float, float]:
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        return time.perf_counter() - wall, time.process_time() - cpu

    return np.min([[once(call) for call in calls] for _ in range(RUNS)], axis=0)


def size_change(frames: Clip, path: Path, tune: str | None) -> float:
    """Of whole files at equal PSNR of the decoded RGB, as a BD-rate in percent."""
    curves = []
    for write in (write_with_pyav, write_with_hevc_me):
        points = []
        for crf in CRFS:
            write(path, frames, crf, tune)
            video = path.read_bytes()
            error = np.mean(np.square(read(io.BytesIO(video)).astype(np.float32) - frames))
            points.append((10 * np.log10(255**2 / error), np.log(len(video))))
        curves.append(np.array(sorted(points)).T)
    shared = np.linspace(max(psnrs[0] for psnrs, _ in curves), min(psnrs[-1] for psnrs, _ in curves))
    theirs, ours = (np.interp(shared, *curve).mean() for curve in curves)
    return float(100 * np.expm1(ours - theirs))


def compare_writing(frames: Clip, path: Path) -> str:
    theirs, ours = timed(*(partial(write, path, frames, 23, None) for write in (write_with_pyav, write_with_hevc_me)))
    sizes = (
        f"size {size_change(frames, path, None):+.0f}%, and {size_change(frames, path, 'psnr'):+.0f}% with tune=psnr"
    )
    return f"{theirs[0] / ours[0]:.1f}x as fast ({ours[0]:.2f} s), {theirs[1] / ours[1]:.1f}x by CPU time; {sizes}"


def compare_flow(frame: Clip, degrees: float, scale: float) -> str:
    first = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    height, width = first.shape
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, scale)
    second = cv2.warpAffine(first, warp, (width, height), flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)
    places = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1)
    truth = places @ warp[:, :2].T + warp[:, 2] - places
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    calls = [lambda: hevc_me.flow([first, second])[0], lambda: dis.calc(first, second, None)]
    errors = [np.linalg.norm(call() - truth, axis=-1)[32:-32, 32:-32].mean() for call in calls]
    results = zip(["hevc_me", "DIS medium"], errors, timed(*calls), strict=True)
    return "; ".join(
        f"{name} {error:.3f} px, {1e3 * wall:.1f} ms, {1e3 * cpu:.1f} ms of CPU" for name, error, (wall, cpu) in results
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:]:
            frames = read(name)
            print(Path(name).name)
            for shape in SHAPES:
                print(f"  write {shape}: {compare_writing(fit(frames, *shape), Path(folder, 'a.mp4'))}", flush=True)
            print(f"  flow of a rotation by 1 degree: {compare_flow(frames[0], 1, 1)}")
            print(f"  flow of a zoom by 2%: {compare_flow(frames[0], 0, 1.02)}", flush=True)


if __name__ == "__main__":
    main()
