"""Timing a command, and the memory of all its processes together."""

import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

NEUROSWEEP = Path(sys.executable).with_name("neurosweep")


def measure(*command, quiet=True, status=0):
    """Seconds and peak gigabytes. Memory is the proportional set size, which counts a shared page once."""
    started, peak = time.perf_counter(), 0
    output = subprocess.DEVNULL if quiet else None
    with subprocess.Popen(list(map(str, command)), stdout=output) as process:
        ended = threading.Event()
        threading.Thread(target=lambda: (process.wait(), ended.set())).start()
        while not ended.wait(2):
            with suppress(psutil.Error):
                root = psutil.Process(process.pid)
                peak = max(peak, sum(p.memory_full_info().pss for p in (root, *root.children(recursive=True))))
    if process.returncode != status:
        raise SystemExit(f"{command} exited with {process.returncode}")
    return time.perf_counter() - started, peak / 1e9
