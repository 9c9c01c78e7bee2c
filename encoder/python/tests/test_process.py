"""Threads, worker processes, signals and the command."""

import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from clips import decode, pan

import hevc_me

OPENING = """
import numpy as np
import hevc_me
noise = np.random.default_rng(0).integers(0, 256, (3, 32, 32, 3), np.uint8)
"""
# More frames than could ever be coded, in the memory of one.
ENDLESS = "np.broadcast_to(np.tile(noise[0], (8, 8, 1)), (1 << 40, 256, 256, 3))"


def python(folder, program):
    """Starts a program in an interpreter of its own."""
    (folder / "program.py").write_text(OPENING + textwrap.dedent(program))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "program.py"], cwd=folder, text=True, **pipes)


def output(process):
    stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr
    return stdout


def test_threads_encode_at_once():
    clips = [pan(count) for count in range(2, 8)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda clip: hevc_me.encode(clip, backend="cpu"), clips))
    assert found == [hevc_me.encode(clip, backend="cpu") for clip in clips]


def test_threads_may_share_a_writer(tmp_path):
    with hevc_me.Writer(tmp_path / "a.mp4", backend="cpu") as writer:
        threads = [threading.Thread(target=writer.write, args=[pan(4)]) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert len(decode(tmp_path / "a.mp4")) == 12


@pytest.mark.parametrize("call", ["write('a.mp4', frames, preset='veryslow',", "flow(frames,"])
def test_another_thread_runs_during_a_call_and_ctrl_c_ends_it(tmp_path, call):
    program = f"""
        import os, signal, sys, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        frames, main = {ENDLESS}, threading.get_ident()

        def interrupt():
            # The encoder's workers have used a third of a second only if the call is under way.
            start = time.process_time() - time.thread_time()
            while time.process_time() - time.thread_time() < start + 0.3:
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt).start()
        try:
            hevc_me.{call} backend='cpu')
        except KeyboardInterrupt:
            print(len(hevc_me.flow(noise)), os.listdir())
    """
    assert output(python(tmp_path, program)) == "2 ['program.py']\n"


def test_a_signals_handler_may_close_the_writer_in_the_middle_of_a_call(tmp_path):
    program = f"""
        import glob, os, signal, sys, threading, time
        writer = hevc_me.Writer("a.mp4", backend="cpu", preset="ultrafast")

        def stop(*_):
            writer.close()
            sys.exit()

        def terminate():
            while not any(map(os.path.getsize, glob.glob(".hevc-me-*/a.mp4"))):
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGTERM)

        signal.signal(signal.SIGTERM, stop)
        threading.Thread(target=terminate).start()
        writer.write({ENDLESS})
    """
    output(python(tmp_path, program))
    assert len(decode(tmp_path / "a.mp4")) > 0 and len(list(tmp_path.iterdir())) == 2


def test_the_programs_exit_handler_may_close_the_writer(tmp_path):
    program = """
        import atexit
        atexit.register(lambda: writer.close())
        writer = hevc_me.Writer("a.mp4", backend="cpu")
        writer.write(noise)
    """
    output(python(tmp_path, program))
    assert len(decode(tmp_path / "a.mp4")) == 3


def test_a_close_that_is_interrupted_is_completed_at_the_exit(tmp_path):
    program = """
        import sys
        writer = hevc_me.Writer("a.mp4", backend="cpu")
        writer.write(noise)

        def interrupt(frame, event, called):
            if event == "c_call" and called.__name__ == "finish":
                raise KeyboardInterrupt

        sys.setprofile(interrupt)
        try:
            writer.close()
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert output(python(tmp_path, program)) == "interrupted\n"
    assert len(decode(tmp_path / "a.mp4")) == 3


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_encode_while_their_parent_has_a_writer_open(tmp_path, method):
    program = f"""
        import multiprocessing
        if __name__ == "__main__":
            expected = hevc_me.encode(noise)
            with hevc_me.Writer("a.mp4", backend="cpu") as writer:
                writer.write(noise)
                with multiprocessing.get_context("{method}").Pool(2) as pool:
                    print(pool.map(hevc_me.encode, [noise] * 2) == [expected] * 2)
                writer.write(noise)
    """
    assert output(python(tmp_path, program)) == "True\n"
    assert len(decode(tmp_path / "a.mp4")) == 6


def test_a_forked_child_leaves_the_gpu_and_the_writers_of_its_parent_alone(tmp_path):
    program = """
        import os, sys
        on_gpu = {"backend": "wgpu", "split": 0.5, "merange": 4}
        expected = hevc_me.flow(noise, **on_gpu)
        writer = hevc_me.Writer("a.mp4", backend="cpu")
        writer.write(noise)
        if os.fork() == 0:
            for call in (lambda: hevc_me.flow(noise, **on_gpu), lambda: writer.write(noise)):
                try:
                    call()
                except RuntimeError as error:
                    print(error)
            print(np.array_equal(hevc_me.flow(iter(noise), split=0.5, merange=4), expected), flush=True)
            sys.exit()
        assert os.wait()[1] == 0
        writer.close()
        assert np.array_equal(hevc_me.flow(noise, **on_gpu), expected)
    """
    lines = output(python(tmp_path, program)).splitlines()
    assert "'spawn'" in lines[0] and "belongs to the process" in lines[1] and lines[2] == "True"
    assert len(decode(tmp_path / "a.mp4")) == 3


def test_a_full_disk_is_an_os_error_and_an_exit_removes_the_draft(tmp_path):
    program = """
        import errno, resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        try:
            hevc_me.write("a.mp4", noise, qp=0)
        except OSError as error:
            print(errno.errorcode[error.errno])
        unclosed = hevc_me.Writer("b.mp4", backend="cpu")
        unclosed.write(noise)
    """
    assert output(python(tmp_path, program)) == "EFBIG\n"
    assert [path.name for path in tmp_path.iterdir()] == ["program.py"]


def command(*arguments, **keywords):
    return subprocess.Popen([sys.executable, "-m", "hevc_me", *arguments], stderr=subprocess.PIPE, **keywords)


def y4m(frames):
    _, height, width = frames.shape
    chroma = bytes([128]) * (height * width // 2)
    return f"YUV4MPEG2 W{width} H{height} F25:1\n".encode() + b"".join(
        b"FRAME\n" + f.tobytes() + chroma for f in frames
    )


def test_the_command_has_its_own_statuses_and_stops_in_good_order(tmp_path):
    wrong = command("encode", "-", "-o", "a.mp4", "--crf", "high")
    assert b"--crf" in wrong.communicate()[1] and wrong.returncode == 2
    with command(
        "encode", "-", "-o", tmp_path / "a.mp4", "--tune", "zerolatency", "--backend", "cpu", stdin=subprocess.PIPE
    ) as process:
        process.stdin.write(y4m(pan()[..., 0]))
        process.stdin.flush()
        assert any(b"search on cpu" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read() and process.wait() == 130
    assert len(decode(tmp_path / "a.mp4")) > 0


def test_the_command_writes_the_same_flow(tmp_path):
    frames = pan(2)[..., 0]
    process = command("motion", "-", "-o", tmp_path / "a.flo", "--backend", "cpu", stdin=subprocess.PIPE)
    process.communicate(y4m(frames))
    written = np.fromfile(tmp_path / "a-000001.flo", "<f4", offset=12)
    assert np.array_equal(written, hevc_me.flow(frames[..., None], backend="cpu").ravel())
