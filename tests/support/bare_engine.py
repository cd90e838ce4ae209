"""A llama-server started without gfxrun, as the reference for what gfxrun makes and says."""

import contextlib
import json
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(engine: Path, model: Path, *flags: str) -> Iterator[Callable[..., dict]]:
    """Gives call(route, **body)."""
    port = free_port()

    def call(route: str, **body: object) -> dict:
        data = json.dumps(body).encode() if body else None
        with DIRECT.open(f"http://127.0.0.1:{port}{route}", data, timeout=300) as reply:
            return json.load(reply)

    command = [engine / "llama-server", "-m", model, "--port", str(port), "-t", "1", "--fit", "off", *flags]
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, stdout=log, stderr=log) as child:
        try:
            while True:
                with contextlib.suppress(OSError):
                    call("/health")
                    break
                if child.poll() is not None:
                    log.seek(0)
                    raise RuntimeError(f"the engine did not load {model}:\n{log.read()[-3000:]}")
                time.sleep(0.05)
            yield call
        finally:
            child.kill()
