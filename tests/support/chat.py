"""What the tests of `run` share."""

import contextlib
from pathlib import Path


def add_engine(gfxrun, real_engine, engine_double):
    """The real engine on Linux; under Wine the double, which relays to it."""
    gfxrun.ok("engine", "add", engine_double.make("éngine dir") if gfxrun.windows else real_engine)


def engines_running(gfxrun):
    """The ids of the llama-servers that were started for this test's home."""
    home = b"GFXRUN_HOME=" + gfxrun.path(gfxrun.home).encode()
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if home in (process / "environ").read_bytes() and b"llama-server" in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found
