"""CPU time and peak memory of `gfxrun explain` on 100 MB logs of several kinds. Usage: explain_speed.py GFXRUN"""

import subprocess
import sys
import tempfile
from pathlib import Path

SIZE = 100_000_000
REQUESTS = """\
[GIN] 2026/03/01 - 10:00:00 | 200 |  1.204113s |       127.0.0.1 | POST     "/api/chat"
slot update_slots: id  0 | task 12 | new prompt, n_ctx_slot = 4096, n_keep = 0, n_prompt_tokens = 61
"""
CRASHES = """\
ggml_cuda_init: found 2 ROCm devices:
  Device 0: AMD Radeon(TM) Graphics, gfx1036 (0x1036), VMM: no, Wave Size: 32
  Device 1: AMD Radeon RX 7800 XT, gfx1101 (0x1101), VMM: no, Wave Size: 32
load_tensors: offloaded 29/29 layers to GPU
load_tensors:        ROCm1 model buffer size =  4100.00 MiB
ROCm error: invalid device function
llama-server ended: exit code 0xC0000409
"""
JOURNAL = "".join(f"Mar 01 10:00:00 attic app[7]: \x1b[32m{line}\x1b[0m\n" for line in REQUESTS.splitlines())
KINDS = {
    "requests": REQUESTS.encode(),
    "requests, from journald with colours": JOURNAL.encode(),
    "requests, in UTF-16": REQUESTS.encode("utf-16-le"),
    "a crash loop, in which every line counts": CRASHES.encode(),
    "one line": REQUESTS.replace("\n", " ").encode(),
    "very short lines": b"ok\n",
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "big.log")
        for name, piece in KINDS.items():
            log.write_bytes(piece * (SIZE // len(piece)))
            command = ["time", "--format", "%U %S %M", sys.argv[1], "explain", str(log)]
            user, system, kib = subprocess.run(command, capture_output=True, check=False).stderr.split()[-3:]
            print(f"{float(user) + float(system):5.2f} s  {int(kib) / 1024:5.1f} MiB  {name}")


if __name__ == "__main__":
    main()
