"""The tutorial, followed as it is printed."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from passgate.analysis.profile.perf import probe
from tests.support import project
from tests.support.english import english_in

ROOT = Path(__file__).parents[2]
PAGES = {"en": "first-optimisation.md", "zh": "first-optimisation.zh.md"}


def blocks(language):
    """Each block's kind, the file that the sentence before it ends in, and its text."""
    page = (ROOT / "docs" / "tutorial" / PAGES[language]).read_text()
    found = re.findall(r"(?:`([^`\n]+)`[:：]\n\n)?```(\w+)\n(.*?)```", page, re.DOTALL)
    return [(kind, file, text) for file, kind, text in found]


def script(language):
    """One shell script, which stops at a command whose exit code is not the one that the page gives."""
    for kind, file, text in blocks(language):
        if kind == "sh":
            for line in text.splitlines():
                command, _, remark = line.partition("    #")
                code = re.search(r"\d", remark or "0")[0]
                yield f"{command}\ntest $? = {code} || {{ echo {shlex.quote(command)}; exit 1; }}"
        elif kind == "diff":
            old, new = (line[1:] for line in text.splitlines())
            change = (
                f"import pathlib; p = pathlib.Path({file!r}); p.write_text(p.read_text().replace({old!r}, {new!r}))"
            )
            yield shlex.join([sys.executable, "-c", change])
        else:
            yield f"cat > {file} <<'END'\n{text}END"


def test_both_languages_give_the_same_commands_and_code():
    def code(language):
        return [
            (kind, file, re.sub(r"    #\D*(\d).*", r" \1", text))
            for kind, file, text in blocks(language)
            if kind != "markdown"
        ]

    assert code("zh") == [("sh", "", "export PASSGATE_LANGUAGE=zh\n"), *code("en")]


@pytest.mark.parametrize("language", ["zh", pytest.param("en", marks=pytest.mark.real)])
def test_the_tutorial(tmp_path, language):
    if not probe().usable:
        pytest.skip("needs a profiler")
    compiler = tmp_path / "clone/examples/minigraph/compiler"
    compiler.parent.mkdir(parents=True)
    subprocess.run(["cp", "-r", ROOT / "examples/minigraph/compiler", compiler], check=True)
    # A smaller workload, and no Prefect server, to keep it short.
    settings = yaml.safe_load((compiler / "passgate.yaml").read_text())
    settings["workload"]["size"], settings["profile"]["debug_size"] = 18, 12
    (compiler / "passgate.yaml").write_text(
        yaml.safe_dump(settings | {"corpus": {"mutations": 30}, "timings": {"runs": 2}})
    )
    passgate = f'passgate() {{ {shlex.join([sys.executable, project.__file__])} "$@"; }}'
    command = ["sh", "-c", "\n".join([passgate, 'git() { command git "$@" > /dev/null 2>&1; }', *script(language)])]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command, cwd=tmp_path / "clone", env=os.environ | project.GIT_ENV, **output)

    assert done.returncode == 0, done.stdout
    assert "SquaringATensorFreesIt" in done.stdout
    report = (tmp_path / "report/perf_optimization_report.md").read_text()
    assert "CountPendingReaders" in report
    if language == "zh":
        assert english_in(done.stdout + report) == []
