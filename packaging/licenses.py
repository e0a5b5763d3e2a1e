"""Prints the licences of the crates that weir is built from, for the packages to carry."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

LICENCE_FILE = re.compile(r"(licen[cs]e|copying|notice|unlicense)", re.IGNORECASE)


def main() -> None:
    tree = ["cargo", "tree", "--locked", "--package", "weir", "--edges", "normal", "--prefix", "none"]
    linked = {tuple(line.split()[:2]) for line in subprocess.check_output(tree, text=True).splitlines()}
    metadata = json.loads(subprocess.check_output(["cargo", "metadata", "--locked", "--format-version", "1"]))

    crates_by_text: dict[str, list[str]] = defaultdict(list)
    for crate in metadata["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            folder = Path(crate["manifest_path"]).parent
            # One level down are the C libraries that a crate bundles.
            files = sorted(path for path in [*folder.glob("*"), *folder.glob("*/*")] if is_licence(path))
            for text in [file.read_text(errors="replace") for file in files] or [crate["license"]]:
                crates_by_text[text.strip()].append(f"{crate['name']} {crate['version']}")
    for text, crates in crates_by_text.items():
        print("=" * 79, ", ".join(crates), "", text, "", sep="\n")


def is_licence(path: Path) -> bool:
    return path.is_file() and LICENCE_FILE.match(path.name) is not None


if __name__ == "__main__":
    main()
