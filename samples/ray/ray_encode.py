#!/usr/bin/env python3
"""Encode a long video on many GPUs or machines, one Ray task for each chunk.

    ray_encode.py film.y4m -o film.mkv -- --preset slow --crf 24

Flags after `--` go to `hevc-me encode`. Every machine needs the same hevc-me, and the input at the same path.
Finished chunks are kept until the output is whole, so the same command goes on from where it stopped.
"""

import argparse
import contextlib
import hashlib
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

CHUNK_LIST_VERSION = 1
# Part of the name of a job's folder: a new layout leaves older chunks unused.
STORE_VERSION = 1
# One encode keeps about this many cores busy.
CPUS_WITHOUT_GPU = 8
READING_FLAGS = ["--input-res", "--fps", "--input-depth", "--input-csp", "--odd-size"]
# Each chunk would write over the others' file, or read one that is about the whole video.
REFUSED_FLAGS = [
    *("-o", "--output", "--input", "-r", "--recon", "--csv", "--summary"),
    *("--pass", "--stats", "--split-log", "--split-replay"),
]
# An encoder that these end was stopped from outside, and is worth another try.
STOPPED_STATUSES = {-signal.SIGINT, -signal.SIGTERM, -1, -9, 129, 130, 143}


class Failure(Exception):
    """Ends the program with a message."""


@dataclass(frozen=True)
class Chunk:
    seek: int
    frames: int

    @property
    def file_name(self) -> str:
        return f"{self.seek}+{self.frames}.hevc"


@dataclass(frozen=True)
class Job:
    """What all chunks have in common."""

    program: str
    version: str
    source: str
    source_bytes: int
    flags: list[str]

    def key(self) -> str:
        """Names the input's content and the settings. The file's name counts, since it can give the size and rate."""
        with open(self.source, "rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        return digest([STORE_VERSION, self.version, Path(self.source).name, content, self.flags])


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]


def output_of(*command: str) -> bytes:
    """Raises InterruptedError if the command was stopped, and RuntimeError if it failed."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode in STOPPED_STATUSES:
        raise InterruptedError(f"hevc-me {command[1]} was stopped (status {done.returncode})")
    if done.returncode:
        raise RuntimeError(done.stderr.decode(errors="replace").strip() or f"hevc-me ended with {done.returncode}")
    return done.stdout


def encode_chunk(job: Job, chunk: Chunk, threads: int) -> bytes:
    """The Ray task. The stream comes back through Ray, so workers need no shared folder to write to."""
    if output_of(job.program, "--version").decode() != job.version:
        raise RuntimeError("a worker has another version of hevc-me")
    if os.path.getsize(job.source) != job.source_bytes:
        raise RuntimeError(f"a worker has another file at {job.source}")
    place = ["--seek", str(chunk.seek), "--frames", str(chunk.frames), "--threads", str(threads)]
    return output_of(job.program, "encode", job.source, "-o", "-", "--no-progress", *place, *job.flags)


def save(path: Path, content: bytes) -> None:
    """The file is whole or absent, even after a crash."""
    partial = path.with_suffix(f".{os.getpid()}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def plan_chunks(job: Job, flags: list[str], folder: Path) -> list[Chunk]:
    path = folder / f"chunks-{digest(flags)}.json"
    if not path.exists():
        save(path, output_of(job.program, "chunks", job.source, *flags))
    listing = json.loads(path.read_bytes())
    if listing["version"] != CHUNK_LIST_VERSION:
        raise Failure(f"the chunk list has version {listing['version']}, and this driver reads {CHUNK_LIST_VERSION}")
    return [Chunk(chunk["seek"], chunk["frames"]) for chunk in listing["chunks"]]


def start_ray(address: str | None) -> Any:
    """Joins a cluster, or starts a Ray that listens on loopback and contacts nobody. Returns the module."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        # Despite its name, this chooses the loopback address on every system. Ray reads it on import.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray

    if address is not None:
        ray.init(address, logging_level=logging.WARNING)
        return ray
    # With the dashboard and usage statistics both off, Ray still starts their server, which asks cloud providers'
    # metadata services where it is. No setting prevents that.
    with mock.patch("ray._private.node.Node.start_api_server"):
        ray.init("local", include_dashboard=False, logging_level=logging.WARNING)
    return ray


def chunk_resources(nodes: list[dict[str, float]], options: argparse.Namespace) -> tuple[int, float]:
    """The cores and GPUs of one task: by default one GPU, and its share of the cores beside it."""
    gpus: float = float(any(node.get("GPU") for node in nodes)) if options.chunk_gpus is None else options.chunk_gpus
    able = [node for node in nodes if node.get("CPU") and node.get("GPU", 0) >= gpus]
    shares = [node["CPU"] * gpus / node["GPU"] if gpus else min(node["CPU"], CPUS_WITHOUT_GPU) for node in able]
    cpus: int = options.chunk_cpus or max(1, int(min(shares, default=CPUS_WITHOUT_GPU)))
    # A cluster may grow to fit; a local Ray would wait for ever.
    if options.address is None and not any(node["CPU"] >= cpus for node in able):
        raise Failure(f"this machine lacks the {cpus} cores and {gpus:g} GPUs that one chunk asks for")
    return cpus, gpus


def collect(ray: Any, tasks: dict[Any, Chunk], folder: Path) -> None:
    """Saves each chunk as it ends. After a failure the chunks that are already done are saved, and the rest dropped."""
    failure = None
    while ready := ray.wait(list(tasks), timeout=0 if failure else None)[0]:
        chunk = tasks.pop(ready[0])
        try:
            save(folder / chunk.file_name, ray.get(ready.pop()))
            say(f"frames {chunk.seek} to {chunk.seek + chunk.frames - 1} are done; {len(tasks)} chunks to go")
        except ray.exceptions.RayError as error:
            failure = failure or f"the chunk at frame {chunk.seek} failed: {getattr(error, 'cause', error)}"
    if failure:
        raise Failure(f"{failure}\nFinished chunks are kept in {folder}.")


def encode(options: argparse.Namespace, flags: "Flags") -> None:
    check_paths(options.input, options.output)
    program = shutil.which(options.program)
    if program is None:
        raise Failure(f"{options.program} is not a program on PATH (see --program)")
    # Each worker finds a bare name on its own PATH.
    program = os.path.abspath(program) if os.path.dirname(options.program) else options.program
    version = output_of(program, "--version").decode()

    ray = start_ray(options.address)
    cpus, gpus = chunk_resources([node["Resources"] for node in ray.nodes() if node["Alive"]], options)
    # Ray assigns a GPU through CUDA_VISIBLE_DEVICES, which only the CUDA backend obeys.
    coding = ["--backend", "cuda" if gpus else "cpu", *flags.reading, *flags.coding]
    job = Job(program, version, os.path.abspath(options.input), options.input.stat().st_size, coding)
    store = options.work_dir or options.output.with_name(f"{options.output.name}.chunks")
    folder = store / job.key()
    folder.mkdir(parents=True, exist_ok=True)

    chunks = plan_chunks(job, ["--length", str(options.chunk_length), *flags.reading, *flags.range], folder)
    missing = [chunk for chunk in chunks if not (folder / chunk.file_name).exists()]
    say(f"{len(missing)} of {len(chunks)} chunks to encode, each on {cpus} cores and {gpus:g} GPUs")
    task = ray.remote(num_cpus=cpus, num_gpus=gpus, retry_exceptions=[InterruptedError])(encode_chunk)
    collect(ray, {task.remote(job, chunk, cpus): chunk for chunk in missing}, folder)

    # Bare names keep thousands of chunks within the length of a command line.
    names, output = [chunk.file_name for chunk in chunks], os.path.abspath(options.output)
    if subprocess.run([program, "join", *names, "-o", output], cwd=folder, check=False).returncode:
        raise Failure(f"the chunks were not joined; they are kept in {folder}")
    if not options.keep_chunks:
        shutil.rmtree(folder)
        with contextlib.suppress(OSError):
            store.rmdir()


def check_paths(source: Path, output: Path) -> None:
    if not source.is_file():
        raise Failure(f"{source} is not a file")
    if output.exists() and output.samefile(source):
        raise Failure(f"the output would overwrite the input: both are {source}")
    if output.name in ("", "-") or output.is_dir() or not output.parent.is_dir():
        raise Failure(f"{output} is not a file in a folder that exists")


@dataclass(frozen=True)
class Flags:
    """The encoder's flags, by the command that needs them."""

    reading: list[str]
    range: list[str]
    coding: list[str]

    @staticmethod
    def sort(flags: list[str]) -> "Flags":
        parser = argparse.ArgumentParser(usage=argparse.SUPPRESS, add_help=False, allow_abbrev=False)
        for flag in [*READING_FLAGS, *REFUSED_FLAGS]:
            parser.add_argument(flag, dest=flag)
        parser.add_argument("--seek", "--frame-skip", dest="--seek")
        parser.add_argument("-f", "--frames", dest="--frames")
        known, coding = parser.parse_known_args(flags)

        def given(names: list[str]) -> list[str]:
            return [f"{name}={value}" for name in names if (value := getattr(known, name)) is not None]

        if refused := given(REFUSED_FLAGS):
            parser.error(f"{refused[0]} cannot be shared between chunks")
        return Flags(given(READING_FLAGS), given(["--seek", "--frames"]), coding)


def parse(arguments: list[str]) -> tuple[argparse.Namespace, Flags]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("input", type=Path, help="raw video or Y4M, which chunks can seek in; other video is decoded from its start")
    add("-o", "--output", type=Path, required=True, help="a .hevc, .mp4 or .mkv file")
    add("--address", help="a Ray cluster, as HOST:PORT or auto (default: start a local Ray)")
    add("--program", default="hevc-me", help="the encoder (default: hevc-me)")
    add("--chunk-length", type=int, default=250, metavar="N", help="the greatest mean frames a chunk (default: 250)")
    add("--chunk-gpus", type=float, metavar="N", help="0.5 runs two chunks on a GPU (default: 1 if there are any)")
    add("--chunk-cpus", type=int, metavar="N", help=f"default: a GPU's share of the cores, else {CPUS_WITHOUT_GPU}")
    add("--work-dir", type=Path, metavar="DIR", help="where finished chunks wait (default: OUTPUT.chunks)")
    add("--keep-chunks", action="store_true", help="keep them after the output is whole")
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:split])
    if options.chunk_length < 1 or (options.chunk_cpus or 0) < 0 or not 0 <= (options.chunk_gpus or 0) <= 1:
        parser.error("--chunk-length and --chunk-cpus must be positive, and --chunk-gpus from 0 to 1")
    return options, Flags.sort(arguments[split + 1 :])


def say(message: object) -> None:
    print(f"ray_encode: {message}", file=sys.stderr)


def main() -> int:
    try:
        encode(*parse(sys.argv[1:]))
    except (Failure, OSError, RuntimeError) as error:
        say(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        say("stopped; the same command goes on from here")
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
