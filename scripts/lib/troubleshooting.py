"""Prints docs/troubleshooting.md, from the data that findings are made of."""

import json
import re
import textwrap
from pathlib import Path
from typing import Any

DATA = Path(__file__).resolve().parents[2] / "data"
SIGNS_SHOWN = 5
HEAD = """\
# Troubleshooting

`gfxrun explain LOG` and `gfxrun doctor` name each problem by one of the ids below; [doctor.md](doctor.md) describes the
two commands. Signs are parts of log lines, in lower case, with `…` for any text.

<!-- To change this page, edit data/causes.json or data/signs.json, then run:
     python3 scripts/lib/troubleshooting.py > docs/troubleshooting.md -->
"""


def signs_of(cause: str, table: dict[str, Any]) -> list[str]:
    signs = [sign for sign in table["signs"] if sign.get("cause") == cause]
    ids = {sign["id"] for sign in signs}
    alone = [sign.get("match", []) for sign in signs if "only_with" not in sign and not sign.get("guess")]
    firsts = [patterns[rank] for rank in range(SIGNS_SHOWN) for patterns in alone if rank < len(patterns)]
    shown = [re.sub(r"^\^|\$$", "", pattern).replace("*", " … ") for pattern in firsts if "`" not in pattern]
    statuses = [f"0x{status}" for status, sign in table["windows_statuses"].items() if sign in ids]
    return [" ".join(sign.split()) for sign in shown[:SIGNS_SHOWN]] + statuses[:2]


def paragraph(text: str) -> str:
    return textwrap.fill(text, 120, break_long_words=False, break_on_hyphens=False)


def page() -> str:
    causes = json.loads((DATA / "causes.json").read_text())["causes"]
    table = json.loads((DATA / "signs.json").read_text())
    rows = [f"| [{cause['id']}](#{cause['id']}) | {cause['title']} |" for cause in causes]
    parts = [HEAD.rstrip(), "\n".join(["| Id | Problem |", "|---|---|", *rows])]
    for cause in causes:
        title = cause["title"][0].upper() + cause["title"][1:]
        parts += [f"## {cause['id']}", paragraph(f"**{title}.** {cause['meaning']}")]
        if signs := signs_of(cause["id"], table):
            parts.append(paragraph("Signs: " + ", ".join(f"`{sign}`" for sign in signs) + "."))
        parts.append(paragraph(f"Cure: {cause['cure']}"))
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
