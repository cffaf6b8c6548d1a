"""Prints the licences and notices of the crates that are linked into the binary. Run it in the project's folder."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

LEGAL_NAME = re.compile(r"licen[cs]e|^copying|^copyright|^notice", re.IGNORECASE)
CODE_SUFFIXES = {".rs", ".c", ".h", ".py", ".sh", ".toml", ".yml", ".yaml", ".json"}
PREFACE = """\
Dayend's binary contains the Rust standard library (MIT OR Apache-2.0, copyright The Rust Project Contributors),
SQLite (public domain), and the crates below. Where a crate offers a choice, Dayend takes a permissive licence.
The crates' own licence files and notices follow the list. For a crate that comes with none, the terms are those
of its named licence, as printed below for the others, and the copyright is its authors'.
"""


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, "--locked"], check=True, stdout=subprocess.PIPE, text=True).stdout


def legal_texts(folder: Path) -> set[str]:
    """Looks in every subfolder, since code that a crate bundles has licences of its own."""
    files = (it for it in folder.rglob("*") if LEGAL_NAME.search(it.name) or it.parent.name == "LICENSES")
    return {
        it.read_text("utf-8", "replace").strip("\n") for it in files if it.is_file() and it.suffix not in CODE_SUFFIXES
    }


def main() -> None:
    tree = cargo("tree", "--package=dayend", "--edges=normal,no-proc-macro", "--prefix=none", "--color=never")
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    crates_by_text = defaultdict(list)
    print(PREFACE)
    for crate in json.loads(cargo("metadata", "--format-version=1"))["packages"]:
        name = f"{crate['name']} v{crate['version']}"
        if name not in linked or not crate["source"]:
            continue
        print(f"{name}: {crate['license'] or 'see its licence file'}")
        texts = legal_texts(Path(crate["manifest_path"]).parent)
        if not texts:
            print(f"  by {', '.join(crate['authors']) or 'its contributors'}: {crate['repository']}")
        for text in sorted(texts):
            crates_by_text[text].append(name)
    for text, names in crates_by_text.items():
        print("", "=" * 80, *names, "-" * 80, text, sep="\n")


if __name__ == "__main__":
    main()
