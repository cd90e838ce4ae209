"""Times the survey, and `inspect` on a large library. Usage: survey.py GFXRUN LIBRARY"""

import os
import statistics
import subprocess
import sys
import time

RUNS = 21


def evict(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    os.close(descriptor)


def measure(title: str, command: list[str], uncached: str | None = None) -> None:
    """Peak memory is GNU time's: a child of Python would be charged with Python's own."""
    times, peaks = [], []
    for _ in range(RUNS):
        if uncached:
            evict(uncached)
        start = time.perf_counter()
        done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, check=True)
        times.append(time.perf_counter() - start)
        peaks.append(int(done.stderr.split()[-1]))
    print(f"{title}: median {statistics.median(times) * 1000:.1f} ms, peak {max(peaks) / 1024:.1f} MiB")


def main() -> None:
    gfxrun, library = sys.argv[1:]
    measure("--version", [gfxrun, "--version"])
    measure("gpus --no-probe", [gfxrun, "gpus", "--no-probe"])
    measure("inspect, cached", [gfxrun, "inspect", library])
    measure("inspect, from the disk", [gfxrun, "inspect", library], uncached=library)


if __name__ == "__main__":
    main()
