"""Small GGUF models with seeded random weights, which a real llama.cpp loads. Needs no package."""

import array
import math
import random
import struct
from pathlib import Path

from support import tools

CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
TOOLS = (
    "{% if tools %}<|im_start|>system\n{% for tool in tools %}{{ tool | tojson }}\n{% endfor %}<|im_end|>\n{% endif %}"
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content or '' }}"
    "{% for call in message.tool_calls or [] %}<tool_call>\n"
    '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}\n</tool_call>'
    "{% endfor %}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SPECIAL = ["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>"]
INFILL = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]
LETTERS = "abcdefghijklmnopqrstuvwxyz"
# With these, English text takes about one token per character.
PRINTABLE = ["▁", *map(chr, range(33, 127)), *("▁" + letter for letter in LETTERS)]
POOLING = {"embedding": 1, "rerank": 4}
ARRAY_KINDS = {bool: (7, "?"), int: (5, "i"), float: (6, "f")}

Tensors = dict[str, tuple[tuple[int, ...], array.array]]


def _text(text: str) -> bytes:
    return struct.pack("<Q", len(text.encode())) + text.encode()


def _value(value: object) -> bytes:
    if isinstance(value, str):
        return struct.pack("<I", 8) + _text(value)
    if isinstance(value, bool):
        return struct.pack("<I?", 7, value)
    if isinstance(value, int):
        return struct.pack("<II", 4, value)
    if isinstance(value, float):
        return struct.pack("<If", 6, value)
    if isinstance(value[0], str):
        return struct.pack("<IIQ", 9, 8, len(value)) + b"".join(map(_text, value))
    kind, code = ARRAY_KINDS[type(value[0])]
    return struct.pack(f"<IIQ{len(value)}{code}", 9, kind, len(value), *value)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 32)


def write_gguf(path: Path, keys: dict, tensors: Tensors) -> Path:
    """Any keys (None leaves one out), and F32 tensors as name: (dimensions fastest first, values)."""
    keys = {key: value for key, value in keys.items() if value is not None}
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys))
    header += b"".join(_text(key) + _value(value) for key, value in keys.items())
    data = bytearray()
    for name, (dims, values) in tensors.items():
        header += _text(name) + struct.pack(f"<I{len(dims)}QIQ", len(dims), *dims, 0, len(data))
        data += _padded(values.tobytes())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_padded(header) + data)
    return path


def _weights(seed: int, vocabulary: int, width: int, layers: int) -> Tensors:
    rng = random.Random(seed)

    def matrix(*dims: int, scale: float = 1.0) -> tuple[tuple[int, ...], array.array]:
        bound = scale * math.sqrt(3 / dims[0])
        return dims, array.array("f", ((2 * rng.random() - 1) * bound for _ in range(math.prod(dims))))

    ones = ((width,), array.array("f", [1.0] * width))
    tensors = {"token_embd.weight": matrix(width, vocabulary, scale=8), "output_norm.weight": ones}
    # Only printable tokens have a row, so the likeliest token is always text and an answer never ends by itself.
    dims, output = matrix(width, vocabulary, scale=6)
    silent = (vocabulary - len(PRINTABLE)) * width
    output[:silent] = array.array("f", bytes(4 * silent))
    tensors["output.weight"] = (dims, output)
    shapes = {"attn_q": (width, width), "attn_k": (width, width // 2), "attn_v": (width, width // 2)}
    shapes |= {"attn_output": (width, width), "ffn_gate": (width, 2 * width), "ffn_up": (width, 2 * width)}
    shapes |= {"ffn_down": (2 * width, width)}
    for layer in range(layers):
        tensors |= {f"blk.{layer}.{name}.weight": ones for name in ("attn_norm", "ffn_norm")}
        tensors |= {f"blk.{layer}.{name}.weight": matrix(*shape) for name, shape in shapes.items()}
    return tensors


def write(
    path: Path,
    *,
    template: str | None = CHATML,
    kind: str = "completion",
    infill: bool = False,
    seed: int = 1,
    context: int = 2048,
    width: int = 128,
    layers: int = 2,
    keys: dict | None = None,
) -> Path:
    """A llama of under 2 MB that says printable noise until it is stopped: always give it a token limit.

    kind is "completion", "embedding" or "rerank". `keys` adds, replaces or (with None) removes metadata.
    """
    special = SPECIAL + (INFILL if infill else [])
    tokens = [*special, *(f"<0x{byte:02X}>" for byte in range(256)), *PRINTABLE]
    defaults = {
        "general.architecture": "llama",
        "general.name": "tiny",
        "general.file_type": 0,
        "llama.context_length": context,
        "llama.embedding_length": width,
        "llama.block_count": layers,
        "llama.feed_forward_length": 2 * width,
        "llama.attention.head_count": 2,
        "llama.attention.head_count_kv": 1,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "llama.pooling_type": POOLING.get(kind),
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.scores": [0.0] * len(tokens),
        "tokenizer.ggml.token_type": [2] + [3] * (len(special) - 1) + [6] * 256 + [1] * len(PRINTABLE),
        "tokenizer.ggml.bos_token_id": 1,
        "tokenizer.ggml.eos_token_id": 2,
        "tokenizer.chat_template": template if kind == "completion" else None,
    }
    return write_gguf(path, defaults | (keys or {}), _weights(seed, len(tokens), width, layers))


def cached(**options: object) -> Path:
    """write(), once for all tests. Do not change the file."""
    name = "tiny-model-" + tools.digest(Path(__file__).read_bytes(), sorted(options.items()))
    return tools.cached(name, lambda folder: write(folder / "tiny.gguf", **options)) / "tiny.gguf"


def read_gguf(path: Path) -> tuple[dict, dict[str, tuple[tuple[int, ...], int, bytes]]]:
    """The keys, and each tensor as (dimensions, type, its bytes and their padding)."""
    data, at = path.read_bytes(), 8

    def take(codes: str) -> tuple:
        nonlocal at
        at += struct.calcsize("<" + codes)
        return struct.unpack_from("<" + codes, data, at - struct.calcsize("<" + codes))

    def value(kind: int) -> object:
        if kind == 9:
            kind, count = take("IQ")
            return [value(kind) for _ in range(count)]
        return take(f"{take('Q')[0]}s")[0].decode() if kind == 8 else take("BbHhIif?  Qqd"[kind])[0]

    tensor_count, key_count = take("QQ")
    keys = {value(8): value(*take("I")) for _ in range(key_count)}
    listed = [(value(8), take(f"{take('I')[0]}Q"), *take("IQ")) for _ in range(tensor_count)]
    data = data[at + -at % 32 :]
    ends = [offset for *_, offset in listed[1:]] + [len(data)]
    return keys, {n: (dims, kind, data[at:end]) for (n, dims, kind, at), end in zip(listed, ends, strict=False)}
