"""Folders of safetensors as Transformers saves them, made without it."""

import json
import math
import random
import struct
from pathlib import Path

CLASSES = {"llama": "LlamaForCausalLM", "mixtral": "MixtralForCausalLM", "gpt2": "GPT2LMHeadModel"}
CLASSES |= {"mistral": "MistralForCausalLM", "qwen2": "Qwen2ForCausalLM", "qwen3": "Qwen3ForCausalLM"}
TEMPLATE = "{% for m in messages %}{{ m.content }}\n{% endfor %}"
MERGES = [["h", "e"], ["l", "l"], ["he", "ll"], ["Ġ", "hell"]]
VOCABULARY = 272

Tensors = dict[str, tuple[tuple[int, ...], list[float]]]


def config(family: str, width: int = 32, layers: int = 2, vocabulary: int = VOCABULARY) -> dict:
    common = {"architectures": [CLASSES[family]], "vocab_size": vocabulary}
    if family == "gpt2":
        return common | {"n_layer": layers, "n_embd": width, "n_head": 4, "n_positions": 256}
    common |= {"num_hidden_layers": layers, "hidden_size": width, "intermediate_size": 2 * width}
    common |= {"num_attention_heads": max(4, width // 128), "num_key_value_heads": 2, "max_position_embeddings": 256}
    common |= {"head_dim": width // common["num_attention_heads"]}
    return common | ({"num_local_experts": 3, "num_experts_per_tok": 2} if family == "mixtral" else {})


def shapes(config: dict) -> dict[str, tuple[int, ...]]:
    name, vocabulary = config["architectures"][0], config["vocab_size"]
    if name == CLASSES["gpt2"]:
        w = config["n_embd"]
        layer = {"ln_1": (w,), "ln_2": (w,), "attn.c_attn": (w, 3 * w), "attn.c_proj": (w, w)}
        layer |= {"mlp.c_fc": (w, 4 * w), "mlp.c_proj": (4 * w, w)}
        modules = {f"h.{i}.{key}": shape for i in range(config["n_layer"]) for key, shape in layer.items()}
        modules["ln_f"] = (w,)
        biases = {f"{key}.bias": shape[-1:] for key, shape in modules.items()}
        modules |= {"wte": (vocabulary, w), "wpe": (config["n_positions"], w)}
        return {f"{key}.weight": shape for key, shape in modules.items()} | biases
    w, inner, head = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    rows = {"q": w, "k": config["num_key_value_heads"] * head, "v": config["num_key_value_heads"] * head, "o": w}
    layer = {f"self_attn.{key}_proj.weight": (count, w) for key, count in rows.items()}
    layer |= {"input_layernorm.weight": (w,), "post_attention_layernorm.weight": (w,)}
    if name == CLASSES["qwen2"]:
        layer |= {f"self_attn.{key}_proj.bias": (rows[key],) for key in "qkv"}
    if name == CLASSES["qwen3"]:
        layer |= {f"self_attn.{key}_norm.weight": (head,) for key in "qk"}
    if experts := config.get("num_local_experts"):
        layer["block_sparse_moe.gate.weight"] = (experts, w)
        parts = {"w1": (inner, w), "w2": (w, inner), "w3": (inner, w)}
        layer |= {f"block_sparse_moe.experts.{e}.{k}.weight": s for e in range(experts) for k, s in parts.items()}
    else:
        layer |= {"mlp.gate_proj.weight": (inner, w), "mlp.up_proj.weight": (inner, w)}
        layer |= {"mlp.down_proj.weight": (w, inner)}
    ends = {"model.embed_tokens.weight": (vocabulary, w), "lm_head.weight": (vocabulary, w), "model.norm.weight": (w,)}
    layers = range(config["num_hidden_layers"])
    return ends | {f"model.layers.{i}.{key}": shape for i in layers for key, shape in layer.items()}


def weights(config: dict) -> Tensors:
    """Values that F32, F16 and BF16 all hold exactly."""
    rng, values = random.Random(1), [i / 256 for i in range(-127, 128)]
    return {name: (shape, rng.choices(values, k=math.prod(shape))) for name, shape in shapes(config).items()}


def pack(values: list[float], dtype: str) -> bytes:
    data = struct.pack(f"<{len(values)}{'e' if dtype == 'F16' else 'f'}", *values)
    return memoryview(data).cast("H")[1::2].tobytes() if dtype == "BF16" else data


def header(shapes: dict[str, tuple[int, ...]], dtype: str) -> tuple[bytes, int]:
    """The start of a safetensors file, and the size of the data that must follow."""
    entries, end = {"__metadata__": {"format": "pt"}}, 0
    for name, shape in shapes.items():
        begin, end = end, end + math.prod(shape) * (2 if "16" in dtype else 4)
        entries[name] = {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}
    text = json.dumps(entries).encode()
    return struct.pack("<Q", len(text)) + text, end


def tokenizer() -> dict:
    """Byte-level BPE that knows the word " hell"."""
    plain = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens = [*map(chr, plain), *(chr(256 + i) for i in range(256 - len(plain))), *map("".join, MERGES)]
    added = [("<|end|>", True), ("<think>", False), ("<|turn|>", False)]
    return {
        "added_tokens": [{"id": len(tokens) + i, "content": t, "special": s} for i, (t, s) in enumerate(added)],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "model": {"type": "BPE", "vocab": {token: i for i, token in enumerate(tokens)}, "merges": MERGES},
    }


def write_json(folder: Path, name: str, value: object) -> None:
    (folder / name).write_text(json.dumps(value, indent=1, ensure_ascii=False))


def write_small_files(folder: Path, config: dict) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder, "config.json", config)
    write_json(folder, "tokenizer.json", tokenizer())
    write_json(folder, "tokenizer_config.json", {"eos_token": "<|end|>", "chat_template": TEMPLATE})


def write(folder: Path, config: dict, tensors: Tensors | None = None, dtype: str = "F32", shards: int = 1) -> Path:
    write_small_files(folder, config)
    tensors, weight_map = tensors or weights(config), {}
    for shard in range(shards):
        name = f"model-{shard + 1:05}-of-{shards:05}.safetensors" if shards > 1 else "model.safetensors"
        part = dict(list(tensors.items())[shard::shards])
        start, _ = header({key: shape for key, (shape, _) in part.items()}, dtype)
        (folder / name).write_bytes(start + b"".join(pack(values, dtype) for _, values in part.values()))
        weight_map |= dict.fromkeys(part, name)
    if shards > 1:
        write_json(folder, "model.safetensors.index.json", {"weight_map": weight_map})
    return folder


def write_large(folder: Path, config: dict) -> Path:
    """BF16 weights of any size, from one random megabyte repeated."""
    write_small_files(folder, config)
    rng = random.Random(1)
    block = pack([rng.gauss(0, 0.03) for _ in range(500_009)], "BF16")
    start, size = header(shapes(config), "BF16")
    with open(folder / "model.safetensors", "wb") as file:
        file.write(start)
        for done in range(0, size, len(block)):
            file.write(block[: size - done])
    return folder
