from passgate.analysis.debugging.patches import leftovers
from passgate.analysis.diffs import FileChange


def test_only_the_probes_own_lines_count():
    lines = ["+++ b/a.py", "+import sys, os, re", "+    return None", "-x = f(y)", "+    x = f(y)", "+  print(x)"]
    fix = [FileChange("a.py", text=[*lines[:-1], "+print(x)"]), FileChange("b.py", text=lines)]
    assert leftovers([FileChange("a.py", text=lines)], fix) == ["a.py: print(x)"]
