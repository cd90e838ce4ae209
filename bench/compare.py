"""Times one GGUF through gfxrun, a bare llama-server and Ollama, in turns, and prints the ratios as Markdown."""

import argparse
import contextlib
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from compare_servers import Bare, Gfxrun, Ollama, Server
from support import checkpoints, engines, product, real_models, tools

TEXT = (tools.ROOT / "data/bench-text.txt").read_text()
LONG_WORDS = 1640  # about 2,000 of SmolLM2's tokens
SHORT_REPEATS = 4

# measure: whether more is better, and the targets against the bare engine and against Ollama
MEASURES = {
    "Free text, tokens/s": (True, 0.98, 1.1),
    "Free text at depth 2,000, tokens/s": (True, 0.98, 1.1),
    "Prompt of 2,000 tokens, tokens/s": (True, 1.0, 1.5),
    "Rewriting a text, tokens/s": (True, 1.5, 1.8),
    "First token after a restart, s": (False, 10, 10),
    "Cold start, s": (False, 1.2, 1.2),
}
FREE, DEEP, PROMPT, REWRITE, RESTART, COLD = MEASURES

Samples = dict[str, list[list[float]]]  # for each measure and turn, one value for each server


def turn(question: str, opening: str = "") -> str:
    return f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n{opening}"


HELLO = turn("Hello")
STORY = turn("Write a story of at least 1,000 words about a lighthouse keeper.", "Once upon a time,")
REWRITING = turn(
    f"Copy this text, correcting any spelling mistakes:\n\n{TEXT.replace('captain', 'captian')}", "The ferry left"
)


def synthetic_model(program: Path, engine: Path) -> Path:
    """A llama of 465M random parameters in Q4_K_M, with SmolLM2's tokenizer."""

    def make(folder: Path) -> None:
        config = checkpoints.config("llama", width=1024, layers=24, vocabulary=49152)
        config |= {"intermediate_size": 4096, "num_attention_heads": 16, "num_key_value_heads": 4, "head_dim": 64}
        source = checkpoints.write_large(folder / "source", config | {"max_position_embeddings": 8192})
        for name in ("tokenizer.json", "tokenizer_config.json"):
            shutil.copy(tools.hf_file(real_models.SMOLLM2, name), source)
        env = {"GFXRUN_HOME": str(folder / "home")}
        tools.call(program, "engine", "add", engine, env=env)
        tools.call(program, "import", source, "--name", "synthetic", "--quantize", "Q4_K_M", env=env)
        next((folder / "home").rglob("*.gguf")).rename(folder / "synthetic-465M-Q4_K_M.gguf")
        shutil.rmtree(source)

    return Path(tools.cached("synthetic-465M", make), "synthetic-465M-Q4_K_M.gguf")


class Contest:
    """Each measure is taken from all servers one right after another, so that a machine's drift hits them alike."""

    def __init__(self, servers: list[Server]) -> None:
        self.servers, self.turns = servers, 0
        self.samples: Samples = defaultdict(list)

    def take(self, measure: str, timing: Callable[[Server], float], repeats: int = 1) -> None:
        for _ in range(repeats):
            self.turns += 1
            row = [0.0] * len(self.servers)
            for place in range(len(row)):
                i = (place + self.turns) % len(row)
                self.servers[i].seed = self.turns
                row[i] = timing(self.servers[i])
            if all(row):
                self.samples[measure].append(row)

    @contextlib.contextmanager
    def all_loaded(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for server in self.servers:
                stack.enter_context(server.running())
                server.ask(HELLO, 1)
            yield

    def play_round(self, number: int, real: bool) -> None:
        # New words each round, so that no cache holds them.
        words = " ".join(random.Random(number).choices(TEXT.split(), k=LONG_WORDS))
        conversation = turn(f"{words}\n\nWrite a long story with these words.", "Once upon a time,")
        continued = conversation + " there was<|im_end|>\n" + turn("Go on.")
        with self.all_loaded():
            self.take(FREE, lambda server: server.ask(STORY, 96).generation, SHORT_REPEATS)
            if real:
                self.take(REWRITE, lambda server: server.ask(REWRITING, 256, temperature=0).generation)
            self.take(PROMPT, lambda server: server.ask(conversation, 1).reading)
            self.take(DEEP, lambda server: server.ask(conversation, 32).generation, SHORT_REPEATS)
        with self.all_loaded():
            self.take(RESTART, lambda server: server.ask(continued, 1).wait)
        self.take(COLD, lambda server: server.start_to_first_token(HELLO), SHORT_REPEATS)


def report(model: Path, samples: Samples, bandwidth: float) -> None:
    print(f"\n### {model.name}\n\n| Measure | gfxrun | llama-server | Ollama | Against llama-server | Against Ollama |")
    print("|---" * 6 + "|")
    for measure, (more_is_better, *targets) in MEASURES.items():
        if not (rows := samples[measure]):
            continue
        cells = [f"{statistics.median(column):.3g}" for column in zip(*rows, strict=True)]
        for rival, target in enumerate(targets, 1):
            ratios = [row[0] / row[rival] if more_is_better else row[rival] / row[0] for row in rows]
            ratio = statistics.median(ratios)
            verdict = "meets" if ratio >= target else "misses"
            cells.append(f"{ratio:.2f}x ({min(ratios):.2f}-{max(ratios):.2f}), {verdict} {target}x")
        print(f"| {measure} | {' | '.join(cells)} |")
    speeds = map(statistics.median, zip(*samples[FREE], strict=True))
    shares = " | ".join(f"{speed * model.stat().st_size / bandwidth:.0%}" for speed in speeds)
    print(f"| File size x free text, of RAM bandwidth | {shares} | | |", flush=True)


def compare(model: Path, real: bool, options: argparse.Namespace) -> Samples:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        gfxrun = Gfxrun(options.gfxrun, folder, options.engine, model)
        if options.tune:
            print(f"\n```\n{gfxrun.call('tune', 'timed', '--minutes', options.tune)}```")
        contest = Contest([gfxrun, Bare(options.engine, folder, model), Ollama(options.ollama, folder, model)])
        for number in range(options.rounds):
            print(f"{model.name}, round {number + 1}", file=sys.stderr)
            contest.play_round(number, real)
        return contest.samples


def stolen_seconds() -> float:
    """The CPU time that this virtual machine's host has given to others."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def ram_bandwidth() -> float:
    tools.call(tools.ROOT / "scripts/build", "linux", "--target", "bench_bandwidth")
    return float(tools.call(tools.ROOT / "build/linux/bench_bandwidth"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/compare", description=__doc__)
    parser.add_argument("models", nargs="*", help="real, synthetic, or GGUF files (default: real synthetic)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tune", type=float, metavar="MINUTES", help="run gfxrun tune first")
    parser.add_argument(
        "--engine",
        type=lambda path: Path(path).resolve(),
        help="a folder with llama-server (default: Debian testing's)",
    )
    parser.add_argument("--ollama", type=Path, help="the program (default: conda-forge's 0.24.0 for the CPU)")
    options = parser.parse_args()
    options.gfxrun = product.build("linux", "gfxrun") / "gfxrun"
    options.engine = options.engine or engines.debian_engine()
    options.ollama = options.ollama or tools.conda("ollama", "ollama=0.24.0=cpu*") / "bin/ollama"
    makers = {"real": real_models.smollm2, "synthetic": lambda: synthetic_model(options.gfxrun, options.engine)}
    models = {name: makers[name]() if name in makers else Path(name).resolve() for name in options.models or makers}
    load, bandwidth = os.getloadavg()[0], ram_bandwidth()
    print(
        f"{os.cpu_count()} CPUs, load {load:.1f} at the start, RAM read at {bandwidth / 1e9:.1f} GB/s. Medians (ranges)."
    )
    for name, model in models.items():
        start, stolen = time.monotonic(), stolen_seconds()
        report(model, compare(model, name != "synthetic", options), bandwidth)
        share = (stolen_seconds() - stolen) / (time.monotonic() - start) / (os.cpu_count() or 1)
        print(f"\nThe host took away {share:.1%} of the CPU time." + " That is too noisy." * (share > 0.02))


if __name__ == "__main__":
    main()
