"""What the tests of stacks and sessions share."""

import json
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from support import tiny_model
from support.product import Product

ASK = ("Hello", "--raw", "--max-tokens", 6, "--temp", 0)


def rows(result: dict) -> list[tuple]:
    return [(stack["backend"], stack["verdict"], stack["cause"]) for stack in result["stacks"]]


def add_engine(gfxrun: Product, folder: Path, *options: object) -> Path:
    gfxrun.ok("engine", "add", folder, *options)
    return folder


def run(gfxrun: Product, *options: object, model: Path | None = None, **keywords) -> dict:
    """What `run --json` prints for a fixed question, with its stderr under "said"."""
    done = gfxrun.ok("run", model or tiny_model.cached(), *ASK, "--json", *options, **keywords)
    return (json.loads(done.stdout) if done.returncode == 0 else {}) | {"said": done.stderr}


def change_ledger(gfxrun: Product, change: Callable[[str, dict], None]) -> None:
    file = gfxrun.home / "ledger.json"
    ledger = json.loads(file.read_text())
    for key, record in ledger["records"].items():
        change(key, record)
    file.write_text(json.dumps(ledger))


def let_time_pass(gfxrun: Product, seconds: int) -> None:
    def age(_key: str, record: dict) -> None:
        for field in {"failed_at", "retry_at"} & set(record):
            record[field] -= seconds

    change_ledger(gfxrun, age)


def wait_until(condition: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)


def bare_answer(gfxrun: Product, folder: Path, *options: object, env: dict | None = None) -> str | None:
    """What a llama-server started by hand says to the fixed question; None if it dies instead."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    program = folder / f"llama-server{gfxrun.suffix}"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = gfxrun.popen("-m", tiny_model.cached(), "--port", port, *options, exe=program, env=env, **quiet)
    body = json.dumps({"prompt": ASK[0], "n_predict": ASK[3], "temperature": 0}).encode()
    opener, answers = urllib.request.build_opener(urllib.request.ProxyHandler({})), []

    def settled() -> bool:
        try:
            with opener.open(f"http://127.0.0.1:{port}/completion", body, timeout=120) as reply:
                answers.append(json.load(reply)["content"])
        except OSError:
            pass
        return bool(answers) or server.poll() is not None

    wait_until(settled)
    server.kill()
    return answers[0] if answers else None
