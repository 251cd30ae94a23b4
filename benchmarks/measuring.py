"""Wall-clock time and peak memory of a command, its workers included."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil

BRANCHWISE = [sys.executable, "-m", "branchwise"]


def measure_seconds(*command: object) -> float:
    start_time = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - start_time


def measure_seconds_and_megabytes(*command: object) -> tuple[float, float]:
    start_time, peak_bytes = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            processes = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in processes))
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"{command} exited with status {process.returncode}")
    return time.perf_counter() - start_time, peak_bytes / 1e6
