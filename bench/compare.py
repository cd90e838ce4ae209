"""Times one GGUF through gfxrun, a bare llama-server and Ollama, in turns, and prints the ratios as Markdown."""

import argparse
import os
import random
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from compare_servers import Bare, Gfxrun, Ollama, Server
from support import checkpoints, engines, product, real_models, tools

TEXT = (tools.ROOT / "data/bench-text.txt").read_text()
LONG_WORDS = 1640  # about 2,000 of SmolLM2's tokens
SHORT_REPEATS = 3

# measure: whether more is better, and the targets against the bare engine and against Ollama
MEASURES = {
    "Free text, tokens/s": (True, 0.98, 1.1),
    "Free text at depth 2,000, tokens/s": (True, 0.98, 1.1),
    "Prompt of 2,000 tokens, tokens/s": (True, 1.0, 1.5),
    "Rewriting a text, tokens/s": (True, 1.5, 1.8),
    "First token after a restart, s": (False, 10, 10),
    "Cold start, s": (False, 1.2, 1.2),
    "Cold start with `gfxrun run`, s": (False, 1.2, 1.2),
}
FREE, DEEP, PROMPT, REWRITE, RESTART, COLD, COLD_RUN = MEASURES

Samples = dict[str, list[float]]


def turn(question: str, opening: str = "") -> str:
    return f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n{opening}"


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


def one_round(server: Server, samples: Samples, number: int, real: bool) -> None:
    def cold_start() -> None:
        samples[COLD].append(server.ask(turn("Hello"), 1).first_token - server.started)

    # New words each round, so that no cache holds them.
    words = " ".join(random.Random(number).choices(TEXT.split(), k=LONG_WORDS))
    conversation = turn(f"{words}\n\nWrite a long story with these words.", "Once upon a time,")
    with server.running():
        cold_start()
        for _ in range(SHORT_REPEATS):
            samples[FREE].append(server.ask(STORY, 96).generation)
        if real:
            samples[REWRITE].append(server.ask(REWRITING, 256, temperature=0).generation)
        reply = server.ask(conversation, 48)
        samples[PROMPT].append(reply.prompt_tokens / reply.wait)
        samples[DEEP].append(reply.generation)
    with server.running():
        cold_start()
        samples[RESTART].append(server.ask(conversation + " there was<|im_end|>\n" + turn("Go on."), 1).wait)
    with server.running():
        cold_start()
    if isinstance(server, Gfxrun):
        samples[COLD_RUN] += [server.run_to_first_token(turn("Hello")) for _ in range(SHORT_REPEATS)]
    else:
        samples[COLD_RUN] = samples[COLD]


def report(model: Path, results: list[Samples], bandwidth: float) -> None:
    print(f"\n### {model.name}\n\n| Measure | gfxrun | llama-server | Ollama | Against llama-server | Against Ollama |")
    print("|---" * 6 + "|")
    for measure, (more_is_better, *targets) in MEASURES.items():
        if not results[0][measure]:
            continue
        ours, *theirs = (statistics.median(samples[measure]) for samples in results)
        cells = [f"{statistics.median(v):.4g} ({min(v):.4g}-{max(v):.4g})" for v in (s[measure] for s in results)]
        for other, target in zip(theirs, targets, strict=True):
            ratio = ours / other if more_is_better else other / ours
            cells.append(f"{ratio:.2f}x ({'meets' if ratio >= target else 'misses'} {target}x)")
        print(f"| {measure} | {' | '.join(cells)} |")
    shares = [statistics.median(samples[FREE]) * model.stat().st_size / bandwidth for samples in results]
    print(
        f"| File size x free text, of RAM bandwidth | {' | '.join(f'{share:.0%}' for share in shares)} | | |",
        flush=True,
    )


def compare(model: Path, real: bool, options: argparse.Namespace) -> list[Samples]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        gfxrun = Gfxrun(options.gfxrun, folder, options.engine, model)
        if options.tune:
            print(f"\n```\n{gfxrun.call('tune', 'timed', '--minutes', options.tune)}```")
        servers = [gfxrun, Bare(options.engine, folder, model), Ollama(options.ollama, folder, model)]
        results: list[Samples] = [defaultdict(list) for _ in servers]
        for number in range(options.rounds):
            for place in range(len(servers)):
                i = (place + number) % len(servers)
                print(f"{model.name}, round {number + 1}: {servers[i].name}", file=sys.stderr)
                one_round(servers[i], results[i], number, real)
        return results


def ram_bandwidth() -> float:
    tools.call(tools.ROOT / "scripts/build", "linux", "--target", "bench_bandwidth")
    return float(tools.call(tools.ROOT / "build/linux/bench_bandwidth"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/compare", description=__doc__)
    parser.add_argument("models", nargs="*", help="real, synthetic, or GGUF files (default: real synthetic)")
    parser.add_argument("--rounds", type=int, default=2)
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
        report(model, compare(model, name != "synthetic", options), bandwidth)


if __name__ == "__main__":
    main()
