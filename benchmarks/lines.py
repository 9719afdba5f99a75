"""Times the search for the lines of 5,000 sampled instructions in a large library, with each addr2line.

    python -m benchmarks.lines [--megabytes 300]

The library is one generated C file, linked many times over.
"""

import argparse
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from passgate.analysis.binaries.elf import open_elf
from passgate.analysis.profile import lines
from passgate.analysis.profile.model import Address, Profile
from passgate.analysis.profile.sources import Sources

SAMPLES = 5000


def _library(folder: Path, megabytes: int) -> Path:
    variables = "".join(f"  int a_long_name_{n} = x * {n};\n" for n in range(20))
    functions = (f"__attribute__((used)) static int f{n}(int x) {{\n{variables}  return x;\n}}\n" for n in range(500))
    (folder / "unit.c").write_text("".join(functions))
    subprocess.run(["cc", "-g", "-fPIC", "-c", "unit.c"], cwd=folder, check=True)

    def link(copies: int) -> int:
        subprocess.run(["cc", "-shared", *["unit.o"] * copies, "-o", "lib.so"], cwd=folder, check=True)
        return (folder / "lib.so").stat().st_size

    link(round(megabytes * 1e7 / link(10)))
    return folder / "lib.so"


def _cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=300)
    with tempfile.TemporaryDirectory() as folder:
        library = _library(Path(folder), parser.parse_args(argv).megabytes)
        with open_elf(library) as elf:
            text = elf.get_section_by_name(".text")
            start, size = text["sh_offset"], text["sh_size"]
        # A Pass runs a small part of a compiler: here, the last twentieth.
        offsets = random.Random(0).sample(range(start + size - size // 20, start + size), SAMPLES)
        trails = {(("f",), (Address("f", str(library), offset),)): 1.0 for offset in offsets}
        profile = Profile({("f",): SAMPLES}, trails=trails)
        print(f"{SAMPLES:,} instructions in a library of {library.stat().st_size / 1e6:.0f} MB.\n")
        print("| Reader | CPU time | Samples with a line |\n|---|--:|--:|")
        for reader in filter(shutil.which, lines._READERS):
            began = _cpu_seconds()
            with mock.patch.object(lines, "_READERS", [reader]):
                found = lines.hot_lines(lines.located(profile, Sources(Path(folder), float("inf"))))
            print(f"| {reader} | {_cpu_seconds() - began:.1f} s | {sum(line.samples for line in found):,} |")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
