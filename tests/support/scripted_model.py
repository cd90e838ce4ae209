"""Models for testing what carries an answer: one that always says the same, and a projector that lets one see."""

import array
import random
import struct
import zlib
from pathlib import Path

from support import tiny_model, tools

WIDTH = 128
THINKING = tiny_model.TOOLS.replace(
    "{{ message.content or '' }}",
    "{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}"
    "{{ message.content or '' }}",
).replace(
    "assistant\n{% endif %}",
    "assistant\n{% if enable_thinking is defined and not enable_thinking %}<think></think>{% endif %}{% endif %}",
)
THINKER = ("<think>", "let me", " see", "</think>", "Grüß", " dich")
CALLER = ("<tool_call>", '\n{"name": "add", ', '"arguments": {"a": 1', ', "b": 2}}\n', "</tool_call>")
ADD = {
    "name": "add",
    "description": "Adds.",
    "parameters": {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}},
}


def _floats(values) -> array.array:
    return array.array("f", values)


def _write(path: Path, script: tuple[str, ...], template: str) -> None:
    """Its one layer does nothing, and its output matrix leads from each piece to the next."""
    plain = [*tiny_model.SPECIAL, *(f"<0x{byte:02X}>" for byte in range(256)), *tiny_model.PRINTABLE]
    tokens = plain + [piece.replace(" ", "▁") for piece in script]
    embedding, output = (_floats([0.0] * WIDTH * len(tokens)) for _ in range(2))
    for token in range(len(tokens)):
        embedding[token * WIDTH + max(token - len(plain) + 1, 0)] = 1.0
    for step, token in enumerate([*range(len(plain), len(tokens)), tokens.index("</s>")]):
        output[token * WIDTH + step] = 5.0
    ones, nothing = ((WIDTH,), _floats([1.0] * WIDTH)), ((WIDTH, WIDTH), _floats([0.0] * WIDTH * WIDTH))
    tensors = {"token_embd.weight": ((WIDTH, len(tokens)), embedding), "output.weight": ((WIDTH, len(tokens)), output)}
    tensors |= {f"{name}.weight": ones for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")}
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}.weight"] = nothing
    shape = {"context_length": 2048, "embedding_length": WIDTH, "block_count": 1, "feed_forward_length": WIDTH}
    shape |= {"attention.head_count": 2, "attention.layer_norm_rms_epsilon": 1e-5}
    keys = {"general.architecture": "llama", "tokenizer.chat_template": template}
    keys |= {f"llama.{key}": value for key, value in shape.items()}
    types = [2] + [3] * (len(tiny_model.SPECIAL) - 1) + [6] * 256
    vocabulary = {"model": "llama", "tokens": tokens, "scores": [0.0] * len(tokens), "bos_token_id": 1}
    vocabulary |= {"add_space_prefix": False}
    vocabulary |= {"eos_token_id": 2, "token_type": types + [1] * (len(tokens) - len(types))}
    tiny_model.write_gguf(path, keys | {f"tokenizer.ggml.{key}": value for key, value in vocabulary.items()}, tensors)


def _cached(make, *options) -> Path:
    name = "scripted-" + tools.digest(Path(__file__).read_bytes(), make.__name__, options)
    return tools.cached(name, lambda folder: make(folder / "model.gguf", *options)) / "model.gguf"


def saying(script: tuple[str, ...], template: str = THINKING) -> Path:
    """Whatever it is asked, it says these pieces, one token each, and stops."""
    return _cached(_write, script, template)


def _write_projector(path: Path) -> None:
    rng, width, patch, side = random.Random(1), 32, 4, 32

    def noise(*dims: int):
        count = dims[0] * dims[1] * (dims[2] * dims[3] if dims[2:] else 1)
        return dims, _floats(rng.uniform(-0.3, 0.3) for _ in range(count))

    ones = ((width,), _floats([1.0] * width))
    tensors = {"v.patch_embd.weight": noise(patch, patch, 3, width), "mm.soft_emb_norm.weight": ones}
    tensors |= {"v.position_embd.weight": noise(width, (side // patch) ** 2), "v.post_ln.weight": ones}
    tensors |= {"mm.input_projection.weight": noise(WIDTH, width)}
    tensors |= {f"v.blk.0.{name}.weight": ones for name in ("ln1", "ln2")}
    for name in ("attn_q", "attn_k", "attn_v", "attn_out", "ffn_up", "ffn_down"):
        tensors[f"v.blk.0.{name}.weight"] = noise(width, width)
    vision = {"embedding_length": width, "feed_forward_length": width, "projection_dim": WIDTH, "block_count": 1}
    vision |= {"attention.head_count": 1, "attention.layer_norm_epsilon": 1e-6, "image_size": side, "patch_size": patch}
    vision |= {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    keys = {"general.architecture": "clip", "clip.has_vision_encoder": True, "clip.projector_type": "gemma3"}
    tiny_model.write_gguf(path, keys | {f"clip.vision.{key}": value for key, value in vision.items()}, tensors)


def projector() -> Path:
    """Random weights, for a model of tiny_model's default width."""
    return _cached(_write_projector)


def png(red: int, green: int, blue: int) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = zlib.compress((b"\0" + bytes([red, green, blue]) * 8) * 8)
    header = struct.pack(">IIBBBBB", 8, 8, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
