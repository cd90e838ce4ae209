"""Measures `gfxrun serve` on Linux, with the real engine and a tiny model, so that the server's own cost shows.

Usage: bench/server [overhead] [idle] [streams] [memory] [kills]    With no name, all five.
Everything stays on loopback and is bounded. Exits 1 if a figure misses its goal.
"""

import contextlib
import http.client
import json
import os
import random
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import tiny_model
from support.serving import HI, Server, serving, wait_until

PAIRS = 1000
STREAMS, STREAM_ROUNDS = 64, 3
REQUESTS, WARM_UP = 10_000, 1000
KILLS, CLIENTS = 20, 8
ONE_TOKEN = {"model": "tiny", "messages": HI, "max_tokens": 1, "temperature": 0}
OLLAMA_ONE_TOKEN = {"model": "tiny", "messages": HI, "stream": False, "options": {"num_predict": 1, "temperature": 0}}


def resident_mib(server: Server) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) / 1024


def processor_ms(server: Server) -> float:
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) * 1000 / os.sysconf("SC_CLK_TCK")


def engine_address(server: Server) -> tuple[int, str]:
    """The port and key of the engine that this server started, so that both sides time the same process."""
    process = Path(f"/proc/{server.loaded()['tiny']['pid']}")
    args = (process / "cmdline").read_text().split("\0")
    env = dict(item.split("=", 1) for item in (process / "environ").read_text().split("\0") if "=" in item)
    return int(args[args.index("--port") + 1]), env["LLAMA_API_KEY"]


@contextlib.contextmanager
def timer(port: int, route: str, body: object, key: str = "") -> Iterator[Callable[[], float]]:
    """Gives a function that makes the request on a kept connection, and returns its milliseconds."""
    data, headers = json.dumps(body).encode(), {"Authorization": f"Bearer {key}"}

    def once() -> float:
        start = time.perf_counter()
        connection.request("POST", route, data, headers)
        response = connection.getresponse()
        text = response.read()
        assert response.status == 200, text
        return (time.perf_counter() - start) * 1000

    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
        yield once


def overhead(server: Server) -> bool:
    server.ok("/v1/chat/completions", **ONE_TOKEN)
    port, key = engine_address(server)
    added: list[float] = []
    for route, body in (("/v1/chat/completions", ONE_TOKEN), ("/api/chat", OLLAMA_ONE_TOKEN)):
        before = processor_ms(server)
        with timer(port, "/v1/chat/completions", ONE_TOKEN, key) as bare, timer(server.port, route, body) as through:
            direct, served = map(statistics.median, zip(*[(bare(), through()) for _ in range(PAIRS)], strict=True))
        added.append(served - direct)
        print(f"overhead: {route} {served:.2f} ms, the bare engine {direct:.2f} ms: {added[-1]:+.2f} ms")
        print(f"          the server's own processor time: {(processor_ms(server) - before) / PAIRS:.2f} ms a request")
    return max(added) < 1


def at_rest(server: Server) -> float:
    time.sleep(7)  # spare threads leave after five seconds
    return resident_mib(server)


def idle(server: Server) -> bool:
    fresh = resident_mib(server)
    with ThreadPoolExecutor(STREAMS) as pool:
        list(pool.map(lambda _: server.ok("/v1/chat/completions", **ONE_TOKEN), range(STREAMS)))
    server.ok("/v1/chat/completions", **ONE_TOKEN, user="x" * 20_000_000)
    used = at_rest(server)
    print(
        f"idle: {fresh:.1f} MiB resident at the start; {used:.1f} MiB after {STREAMS} requests at once and a large one"
    )
    return max(fresh, used) < 12


def spoken(server: Server, index: int, text: str) -> str | None:
    """Streams an answer that a grammar forces, in one of two dialects. None if it ends with a proper error."""
    ask = {"model": "tiny", "prompt": "a", "stream": True}
    if index % 2:
        reply = server.post("/api/generate", **ask, raw=True, format={"const": text}, options={"temperature": 0})
        events = reply.lines
        complete, said = events[-1].get("done"), "".join(event.get("response", "") for event in events)
    else:
        reply = server.post("/v1/completions", **ask, grammar=f'root ::= "\\"{text}\\""', temperature=0)
        items = reply.text.strip().removeprefix("data: ").split("\n\ndata: ")
        events = [json.loads(item) for item in items if item != "[DONE]"]
        complete, said = items[-1] == "[DONE]", "".join(e["choices"][0]["text"] for e in events if "choices" in e)
    return json.loads(said) if complete else None if "error" in events[-1] else f"cut off: {said}"


def streams(server: Server) -> bool:
    texts = [f"stream-{index}-{random.Random(index).getrandbits(128):x}" for index in range(STREAMS * STREAM_ROUNDS)]
    together = threading.Barrier(STREAMS)

    def run(index: int) -> bool:
        together.wait()
        return spoken(server, index, texts[index]) == texts[index]

    with ThreadPoolExecutor(STREAMS) as pool:
        right = sum(pool.map(run, range(len(texts))))
    print(f"streams: {STREAMS} at once, {STREAM_ROUNDS} times: {right} of {len(texts)} said exactly their own text")
    return right == len(texts)


def memory(server: Server) -> bool:
    mix = [
        ("/v1/chat/completions", ONE_TOKEN, 200),
        ("/v1/messages", ONE_TOKEN | {"stream": True}, 200),
        ("/api/chat", OLLAMA_ONE_TOKEN | {"stream": True}, 200),
        ("/api/show", {"model": "tiny"}, 200),
        ("/api/chat", {"model": "absent"}, 404),
    ]

    def send(index: int) -> None:
        route, body, status = mix[index % len(mix)]
        assert server.send(route, body).status == status

    sizes = []
    with ThreadPoolExecutor(4) as pool:
        for count in (WARM_UP, REQUESTS // 2, REQUESTS // 2):
            list(pool.map(send, range(count)))
            sizes.append(at_rest(server))
    print(
        f"memory: {sizes[0]:.2f} MiB after {WARM_UP} requests; {sizes[1]:.2f} and {sizes[2]:.2f} over {REQUESTS} more"
    )
    return sizes[2] - sizes[0] < 0.5


def kills(server: Server) -> bool:
    outcomes: list[str] = []
    over = threading.Event()

    def keep_asking(index: int) -> None:
        text = f"client-{index}-" + "x" * 40
        while not over.is_set():
            try:
                said = spoken(server, index, text)
            except (OSError, ValueError, http.client.HTTPException) as error:
                said = repr(error)
            outcomes.append("answered" if said == text else "failed cleanly" if said is None else f"broken: {said}")

    def answered(count: int) -> None:
        goal = outcomes.count("answered") + count
        wait_until(lambda: outcomes.count("answered") >= goal, "answers")

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(keep_asking, index) for index in range(CLIENTS)]
        try:
            for _ in range(KILLS):
                answered(2 * CLIENTS)
                os.kill(server.loaded()["tiny"]["pid"], signal.SIGKILL)
            answered(2 * CLIENTS)
        finally:
            over.set()
    for client in clients:
        client.result()
    deaths, retries = (int(server.metric(f"gfxrun_{name}_total")) for name in ("engine_failures", "request_retries"))
    print(f"kills: {deaths} deaths, {retries} silent retries, {len(outcomes)} requests: {dict(Counter(outcomes))}")
    return deaths == KILLS and set(outcomes) <= {"answered", "failed cleanly"}


def main() -> int:
    parts = {part.__name__: part for part in (overhead, idle, streams, memory, kills)}
    if not set(sys.argv[1:]) <= set(parts):
        print(__doc__, file=sys.stderr)
        return 2
    missed = []
    for name in sys.argv[1:] or parts:
        with (
            tempfile.TemporaryDirectory() as folder,
            serving("linux", Path(folder), tiny=tiny_model.cached()) as server,
        ):
            if not parts[name](server):
                missed.append(name)
    print(f"missed: {', '.join(missed)}" if missed else "every goal was met")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
