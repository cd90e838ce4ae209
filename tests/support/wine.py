"""Wine prefixes: one that every test shares, and private ones for tests that change Windows itself."""

import ctypes
import os
import shutil
import subprocess
from pathlib import Path

from support import tools

IDLE_SECONDS = 900


def fix_address_layout() -> None:
    """Turn address randomization off for every process that this one starts.

    Debian's Wine has no preloader. Once in some thousands of starts Linux puts its heap on the page that Windows keeps
    at a fixed address, and it exits 1 before the program runs. Where the call is not allowed, that risk remains.
    """
    query, addr_no_randomize = 0xFFFFFFFF, 0x0040000
    personality = ctypes.CDLL(None).personality
    personality(ctypes.c_ulong(personality(ctypes.c_ulong(query)) | addr_no_randomize))


def windows_path(path: Path | str) -> str:
    return "Z:" + str(Path(path).absolute()).replace("/", "\\")


class Prefix:
    def __init__(self, folder: Path):
        self.folder = folder
        # Its files are hard links into a template: add or unlink files, never write into one.
        self.system32 = folder / "drive_c/windows/system32"
        self.env = {
            "WINEPREFIX": str(folder),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
            "LC_ALL": "C.UTF-8",
        }

    def call(self, *command: str) -> int:
        """With no pipes, which Wine's background processes would inherit and hold open."""
        null = subprocess.DEVNULL
        env = {"PATH": os.defpath, "HOME": str(self.folder)} | self.env
        return subprocess.call(command, env=env, cwd="/", stdin=null, stdout=null, stderr=null, start_new_session=True)

    def start(self) -> "Prefix":
        """Leave the prefix booted, so that a program starts in a fraction of a second."""
        with tools.locked("wine-start"):
            if self.call("wineserver", f"-p{IDLE_SECONDS}") == 0:
                # These values would override the USERPROFILE and LOCALAPPDATA that a test passes in.
                self.call("wine", "reg", "delete", "HKCU\\Volatile Environment", "/va", "/f")
        return self

    def stop(self) -> None:
        self.call("wineserver", "-k")
        self.call("wineserver", "-w")


def _make_template(folder: Path) -> None:
    prefix = Prefix(folder)
    if prefix.call("wine", "wineboot", "--init") or prefix.call("wine", "winecfg", "-v", "win10"):
        raise RuntimeError(f"Wine could not make a prefix in {folder}")
    prefix.call("wineserver", "-w")


def _clone_template(folder: Path) -> None:
    template = tools.cached("wine-template", _make_template)
    folder.mkdir(exist_ok=True)
    try:
        tools.call("cp", "-al", f"{template}/.", folder)
    except RuntimeError:  # another file system
        tools.call("cp", "-a", "--remove-destination", f"{template}/.", folder)
    for file in (*folder.glob("*.reg"), folder / ".update-timestamp"):
        file.unlink()
        shutil.copy2(template / file.name, file)


def _install() -> None:
    if not shutil.which("wine"):
        tools.apt("wine", "wine64")


def shared_prefix() -> Prefix:
    _install()
    return Prefix(tools.cached("wine-prefix", _clone_template)).start()


def private_prefix(folder: Path) -> Prefix:
    """The caller stops it."""
    _install()
    _clone_template(folder)
    return Prefix(folder).start()
