"""How long does `gfxrun run` take to start its engine, once the ledger is warm?

Usage: stack_overhead.py GFXRUN ENGINE_DIR MODEL [RUNS]

The engine is put behind a script that notes when it was started. The same script started directly is the baseline.
"""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WRAPPER = '#!/bin/sh\ndate +%s%N >> {stamps}\nexec {server} "$@"\n'


def delay_ms(command: list[str], env: dict[str, str], stamps: Path) -> float:
    """From starting the command to the first start of the engine."""
    stamps.write_text("")
    start = time.time_ns()
    subprocess.run(command, env=env, check=True, capture_output=True)
    return (int(stamps.read_text().split()[0]) - start) / 1e6


def main(gfxrun: str, engine: str, model: str, runs: str = "30") -> None:
    with tempfile.TemporaryDirectory() as folder:
        stamps, wrapper = Path(folder, "stamps"), Path(folder, "engine/llama-server")
        server = Path(engine, "llama-server").absolute()
        wrapper.parent.mkdir()
        wrapper.write_text(WRAPPER.format(stamps=shlex.quote(str(stamps)), server=shlex.quote(str(server))))
        wrapper.chmod(0o755)
        env = os.environ | {"GFXRUN_HOME": f"{folder}/home", "GFXRUN_OFFLINE": "1"}
        commands = {
            "gfxrun run": [gfxrun, "run", model, "Hello", "--max-tokens", "1"],
            "the engine alone": [str(wrapper), "--version"],
        }
        subprocess.run([gfxrun, "engine", "add", wrapper.parent], env=env, check=True, capture_output=True)
        delay_ms(commands["gfxrun run"], env, stamps)
        for name, command in commands.items():
            delays = [delay_ms(command, env, stamps) for _ in range(int(runs))]
            print(f"{name}: median {statistics.median(delays):.1f} ms, least {min(delays):.1f}, most {max(delays):.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
