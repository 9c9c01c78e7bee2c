"""Runs the driver on a real Ray with two workers on loopback. $HEVC_ME is the encoder."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from ray_encode import start_ray

HERE = Path(__file__).resolve().parent
SAMPLE = HERE.parent / "city_416x240_25.yuv"
SAMPLE_FRAMES = 20
CHUNK_LENGTH = "5"
# Ray's two GPUs are only names here, so the encodes stay on the CPU.
RESOURCES = {"CPU": 2, "GPU": 2}
SETTINGS = ["--backend", "cpu", "--preset", "ultrafast", "--hash", "1"]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


class DriverTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.encoder = os.path.abspath(os.environ["HEVC_ME"])
        self.source = Path(shutil.copy(SAMPLE, self.folder / "a city_416x240_25.yuv"))
        self.output = self.folder / "out.hevc"
        self.chunks = json.loads(output_of(self.encoder, "chunks", self.source, "--length", CHUNK_LENGTH))["chunks"]
        self.starts = [chunk["seek"] for chunk in self.chunks]
        os.environ["RAY_OVERRIDE_RESOURCES"] = json.dumps(RESOURCES)
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        # Ray keeps a token of its own in the home folder.
        os.environ["HOME"] = str(self.folder)

        self.program = self.folder / "hevc-me"
        words = ["env", f"HEVC_ME={self.encoder}", f"FAULTS={self.folder}", sys.executable, f"{HERE}/faulty_encoder.py"]
        self.program.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        self.program.chmod(0o755)

    def drive(self, *options: str | Path, flags: tuple[str, ...] = ()) -> subprocess.CompletedProcess[str]:
        (self.folder / "log").write_text("")
        command: list[str | Path] = [sys.executable, HERE / "ray_encode.py", self.source, "-o", self.output]
        command += ["--program", self.program, "--chunk-length", CHUNK_LENGTH, *options, "--", *SETTINGS, *flags]
        return subprocess.run(command, capture_output=True, text=True, check=False, timeout=300)

    def encodes(self) -> list[tuple[int, str]]:
        """The first frame and the GPU of each encode that the last run started."""
        lines = map(str.split, (self.folder / "log").read_text().splitlines())
        return sorted((int(seek), gpu) for seek, gpu in lines)

    def assert_encodes(self, done: subprocess.CompletedProcess[str], starts: list[int]) -> None:
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual([seek for seek, _ in self.encodes()], sorted(starts))

    def assert_output_is_the_chunks_in_turn(self) -> None:
        parts = [self.folder / f"part{start}.hevc" for start in self.starts]
        for part, chunk in zip(parts, self.chunks, strict=True):
            place = [f"--seek={chunk['seek']}", f"--frames={chunk['frames']}"]
            output_of(self.encoder, "encode", self.source, "-o", part, *place, *SETTINGS)
        output_of(self.encoder, "join", *parts, "-o", self.folder / "expected.hevc")
        self.assertEqual(self.output.read_bytes(), (self.folder / "expected.hevc").read_bytes())
        decode = ["ffmpeg", "-v", "error", "-xerror", "-err_detect", "crccheck+explode", "-i"]
        lines = output_of(*decode, self.output, "-vsync", "passthrough", "-f", "framemd5", "-").splitlines()
        hashes = [line.split()[-1] for line in lines if not line.startswith("#")]
        self.assertEqual((len(hashes), len(set(hashes))), (SAMPLE_FRAMES, SAMPLE_FRAMES))

    def test_killed_workers_and_encoders_lose_no_frame(self) -> None:
        (self.folder / f"{self.starts[1]}.kill-worker").touch()
        (self.folder / f"{self.starts[2]}.kill-encoder").touch()
        self.assert_encodes(self.drive(), self.starts + self.starts[1:3])
        self.assertLessEqual({gpu for _, gpu in self.encodes()}, {"0", "1"})
        self.assert_output_is_the_chunks_in_turn()
        self.assertFalse((self.folder / "out.hevc.chunks").exists())

    def test_a_restart_on_a_cluster_reuses_only_chunks_of_the_same_input_and_settings(self) -> None:
        ray = start_ray(None)
        self.addCleanup(ray.shutdown)
        address = ray.get_runtime_context().gcs_address
        self.assertTrue(address.startswith("127.0.0.1:"), address)
        # One chunk at a time, so that some are done before the last fails.
        options = ("--address", address, "--keep-chunks", "--chunk-cpus", "2")

        (self.folder / f"{self.starts[-1]}.error").touch()
        failed = self.drive(*options)
        self.assertEqual((failed.returncode, self.output.exists()), (1, False))
        self.assertIn("injected failure", failed.stderr)
        kept = {int(path.name.split("+")[0]) for path in self.folder.glob("out.hevc.chunks/*/*.hevc")}
        self.assertTrue(kept)
        self.assert_encodes(self.drive(*options), [start for start in self.starts if start not in kept])
        self.assert_output_is_the_chunks_in_turn()

        self.assert_encodes(self.drive(*options, flags=("--crf", "35")), self.starts)
        with self.source.open("r+b") as file:
            file.write(b"\0")
        self.assert_encodes(self.drive(*options), self.starts)

    def test_what_would_lose_work_is_refused_at_once(self) -> None:
        self.assertIn("would overwrite the input", self.drive("-o", self.source).stderr)
        self.assertIn("--recon=x.yuv cannot be shared", self.drive(flags=("--recon", "x.yuv")).stderr)
        self.assertEqual((self.source.read_bytes(), self.encodes()), (SAMPLE.read_bytes(), []))
