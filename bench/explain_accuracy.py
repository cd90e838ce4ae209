"""Scores `gfxrun explain` on labelled logs. Usage: explain_accuracy.py GFXRUN CASE_FOLDER...

A case is a folder with log.txt and case.json, whose "accept" lists the causes that may come first ("none": healthy).
"""

import json
import subprocess
import sys
from pathlib import Path


def first_cause(gfxrun: str, log: Path) -> str:
    output = subprocess.run([gfxrun, "explain", "--json", str(log)], capture_output=True, check=False).stdout
    raised = [finding["cause"] for finding in json.loads(output)["findings"] if finding["severity"] != "note"]
    return raised[0] if raised else "none"


def main() -> None:
    gfxrun, *folders = sys.argv[1:]
    results: dict[bool, list[bool]] = {True: [], False: []}
    for folder in map(Path, folders):
        accept = json.loads((folder / "case.json").read_text())["accept"]
        cause = first_cause(gfxrun, folder / "log.txt")
        results[accept == ["none"]].append(cause in accept)
        if cause not in accept:
            print(f"{folder.name}: {cause}, not {' or '.join(accept)}")
    print(f"failures with an accepted first cause: {sum(results[False])} of {len(results[False])}")
    print(f"healthy logs that raised nothing: {sum(results[True])} of {len(results[True])}")


if __name__ == "__main__":
    main()
