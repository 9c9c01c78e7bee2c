"""Checks hevc_me on an NVIDIA card, and times it against the command. It needs PyTorch, CuPy and JAX.

Usage: on_gpu.py check
       on_gpu.py time CLIP.y4m
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch

import hevc_me

RUNS = 3
CRF = 28


def arrays_on_device(clip: torch.Tensor) -> Iterator[tuple[str, Any, Any]]:
    """Each kind of array, with its copy on the host. `clip` holds floats of shape (T, H, W, 3)."""
    whole = (255 * clip).to(torch.uint8)
    tensors = {
        "uint8": whole,
        "channels first": whole.permute(0, 3, 1, 2).contiguous(),
        "strided": whole[::2, 3:-5, 7:-1].transpose(1, 2),
        "grey": whole[..., 1:2],
        "bool": clip[..., :1] > 0.5,
        **{str(kind): clip.to(kind) for kind in (torch.float16, torch.bfloat16, torch.float32, torch.float64)},
    }
    yield from ((name, tensor, tensor.cpu()) for name, tensor in tensors.items())

    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import cupy
    import jax.numpy

    host = whole.cpu().numpy()
    yield "CuPy, flipped", cupy.asarray(host)[:, ::-1], host[:, ::-1]
    yield "JAX", jax.numpy.asarray(host), host


def late_frames(clip: torch.Tensor) -> Iterator[torch.Tensor]:
    """One tensor again and again, which a stream of its own fills only after some delay."""
    frame = torch.zeros_like(clip[0])
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for source in clip:
            torch.cuda._sleep(20_000_000)
            yield frame.copy_(source)


def check() -> None:
    """A tensor on the device gives the bytes of its host copy."""
    encode = partial(hevc_me.encode, backend="cuda", coder="gpu", split=0.5)
    picture = torch.nn.functional.interpolate(torch.rand(1, 3, 30, 50, device="cuda"), scale_factor=8, mode="bilinear")
    clip = torch.stack([picture[0, :, :, 3 * t : 3 * t + 320].permute(1, 2, 0) for t in range(20)])
    cases = [*arrays_on_device(clip), ("a busy stream", late_frames(clip), clip.cpu())]
    outcomes = {name: encode(on_device) == encode(on_host) for name, on_device, on_host in cases}
    outcomes["flow"] = np.array_equal(*(hevc_me.flow(frames, split=0.5) for frames in (clip, clip.cpu())))
    for name, is_same in outcomes.items():
        print(f"{name}: {'the same' if is_same else 'DIFFERENT'}")
    sys.exit(not all(outcomes.values()))


def read_rgb(path: Path) -> torch.Tensor:
    """An 8-bit Y4M as RGB on the device, by the inverse of the package's conversion."""
    with path.open("rb") as file:
        header = file.readline()
    width, height = (int(tag[1:]) for tag in header.split()[1:3])
    samples = width * height
    frames = np.memmap(path, np.uint8, "c", len(header)).reshape(-1, len("FRAME\n") + samples * 3 // 2)
    matrix = torch.tensor([[1.164, 1.164, 1.164], [0, -0.213, 2.112], [1.793, -0.533, 0]], device="cuda")
    rgb = torch.empty((len(frames), height, width, 3), dtype=torch.uint8, device="cuda")
    for target, frame in zip(rgb, frames, strict=True):
        planes = torch.from_numpy(frame[len("FRAME\n") :]).cuda().float()
        chroma = torch.nn.functional.interpolate(planes[samples:].view(1, 2, -1, width // 2), scale_factor=2)[0]
        yuv = torch.stack([planes[:samples].view(height, width) - 16, *(chroma - 128)], -1)
        target.copy_((yuv @ matrix).round().clamp(0, 255))
    return rgb


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def compare_speed(path: Path, output: Path) -> None:
    on_device = read_rgb(path)
    command = [shutil.which("hevc-me"), "encode", path, "-o", output, f"--crf={CRF}", "--fps=30", "--no-open-gop"]
    calls = {
        "the command, Y4M": partial(subprocess.run, command, check=True, capture_output=True),
        "write, RGB on the host": partial(hevc_me.write, output, on_device.cpu().numpy(), fps=30, crf=CRF),
        "write, RGB on the device": partial(hevc_me.write, output, on_device, fps=30, crf=CRF),
    }
    rates = [[len(on_device) / seconds(call) for call in calls.values()] for _ in range(RUNS)]
    for name, runs in zip(calls, zip(*rates, strict=True), strict=True):
        print(f"{name}: {median(runs):.0f} fps ({', '.join(f'{rate:.0f}' for rate in runs)})")


def main() -> None:
    match sys.argv[1:]:
        case ["check"]:
            check()
        case ["time", clip]:
            with tempfile.TemporaryDirectory() as folder:
                compare_speed(Path(clip), Path(folder, "a.mp4"))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
