"""Real GPU binaries for both OSes, made by clang 19 with no ROCm, and rewritten into the formats that it cannot make."""

import shutil
import struct
import zlib
from pathlib import Path

from support import tools

SOURCE = """
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, __SIZE_TYPE__, void *);
extern "C" __attribute__((global)) void NAME(float *x) { x[0] *= 2; }
"""
HIP_FUNCTIONS = ("hipLaunchKernel", "__hipPopCallConfiguration", "__hipRegisterFatBinary", "__hipRegisterFunction")
HIP_FUNCTIONS += ("__hipUnregisterFatBinary", "atexit")
WINDOWS = "--target=x86_64-pc-windows-msvc"

# Each library is a list of source files, and each of those a list of targets and compiler options.
LIBRARIES = {
    "plain": [["gfx1100", "gfx906:xnack-"]] * 2,
    "compressed": [["gfx1030", "gfx1201", "--offload-compress"], ["gfx1030", "gfx1201"]] * 2,
    "generic": [["gfx11-generic", "-mcode-object-version=6", "-mllvm=--amdgpu-force-generic-version=1"]],
    "mixed": [["gfx1100", "gfx1103"], ["gfx1100"]],
}


def _compile(folder: Path, name: str, items: list[str], *options: str) -> Path:
    source, output = folder / f"{name}.hip", folder / f"{name}.o"
    source.write_text(SOURCE.replace("NAME", name))
    flags = [item if item.startswith("-") else f"--offload-arch={item}" for item in items]
    tools.call("clang-19", "-x", "hip", "-nogpuinc", "-nogpulib", "-O1", *flags, *options, "-c", source, "-o", output)
    return output


def _make(folder: Path) -> None:
    tools.apt("clang-19", "clang-tools-19", "lld-19", "llvm-19")
    (folder / "hip.def").write_text("LIBRARY amdhip64_7.dll\nEXPORTS\n" + "\n".join(HIP_FUNCTIONS))
    tools.call("llvm-dlltool-19", "-m", "i386:x86-64", "-d", folder / "hip.def", "-l", folder / "hip.lib")
    for name, sources in LIBRARIES.items():
        objects = [_compile(folder, f"{name}{i}", items, "-fPIC") for i, items in enumerate(sources)]
        tools.call("clang-19", "-shared", "-nostdlib", *objects, "-o", folder / f"{name}.so")
        objects = [_compile(folder, f"{name}{i}", items, WINDOWS) for i, items in enumerate(sources)]
        link = ("lld-link-19", "/dll", "/noentry", "/nodefaultlib", "/opt:noref", folder / "hip.lib")
        tools.call(*link, *objects, f"/out:{folder / name}.dll")
    shutil.move(_compile(folder, "bare", ["gfx1101", "gfx90a"], "--cuda-device-only"), folder / "bare.hipfb")
    unbundled = _compile(folder, "code", ["gfx1151"], "--cuda-device-only", "--no-gpu-bundle-output")
    shutil.move(unbundled, folder / "code.hsaco")


def folder() -> Path:
    """NAME.so and NAME.dll for each of LIBRARIES, bare.hipfb and code.hsaco."""
    return tools.cached(f"gpu-binaries-{tools.digest(SOURCE, LIBRARIES, HIP_FUNCTIONS)}", _make)


def compress_bundle(bundle: bytes, version: int) -> bytes:
    """With zlib, under the header of that version. clang 19 writes only version 2, with zstd."""
    stream = zlib.compress(bundle)
    sizes = {
        1: struct.pack("<I", len(bundle)),
        2: struct.pack("<II", 24 + len(stream), len(bundle)),
        3: struct.pack("<QQ", 32 + len(stream), len(bundle)),
    }
    return b"CCOB" + struct.pack("<HH", version, 0) + sizes[version] + bytes(8) + stream
