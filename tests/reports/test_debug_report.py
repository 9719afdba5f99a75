"""The debug report, from real runs on a bug in a few lines of shell."""

import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest
import yaml
from markdown_it import MarkdownIt

from passgate.reports._logs import LinkedLogs

MEAN = 'mean() {\n    total=0\n    for each in "$@"; do total=$((total + each)); done\n    echo $((total / $#))\n}\n'
PROBED = MEAN.replace("    total=0\n", '    total=0\n    echo "probe: $PWD/mean.sh was given $# values"\n')
FIXED = MEAN.replace("    total=0\n", "    [ $# -gt 0 ] || { echo 0; return; }\n    total=0\n")
MARKUP = "<img src=x> [l](absent.md) a | b"
FINDINGS = "## Findings\n- H1: refuted. No value was given (observe-1.log:1).\n- H2: {}. `$#` is zero, observe-1.log.\n"
ANALYSIS = f"""\
## 复现方式
Call `mean` with no values.
## 现象描述
It stops, and should print 0. {MARKUP}
## 根因分析
`mean` divides by the count, which is zero for an empty list.

Every caller filters its list first, so it may well be empty.
## 关键证据
```
probe: ... was given 0 values
```
"""


@pytest.fixture
def bug(project):
    project.write("mean.sh", MEAN)
    project.write("repro.sh", ". ./mean.sh\nmean\n")
    debug = {"command": f"sh {project.root}/repro.sh", "runs": 2, "test": "sh tests/empty.sh", "confidence": 0.94}
    project.write("passgate.yaml", yaml.safe_dump({"python": "", "debug": debug}))
    project.commit()
    return project


def explain(project, *settings, state="confirmed"):
    project("start", "debug", *(word for each in settings for word in ("--set", each)), code=4)
    project.note("hypotheses", f"## Hypotheses\n- H1: a value is no number {MARKUP}\n- H2: the list, `$@`, is empty\n")
    project.write("mean.sh", PROBED)
    project("submit", "probe", code=0)
    project("run", code=4)
    project.note("findings", FINDINGS.format(state))
    project("run", code=4)
    project.note("analysis", ANALYSIS)


def fix(project, source=FIXED):
    project.write("mean.sh", source)
    project.write("tests/empty.sh", '. ./mean.sh\n[ "$(mean)" = 0 ]\n')
    project.note("fix", "## Remedy\nThe mean of nothing is 0.\n## Conclusion\nTry the empty list first.\n")


def report_of(project):
    path = Path(project("report", "--json", code=0).json["report"])
    return path, path.read_text()


def links(path):
    html = MarkdownIt("commonmark").enable("table").render(path.read_text())
    assert "<img" not in html
    assert "**" not in re.sub("<code.*?</code>", "", html, flags=re.S)
    return [path.parent / unquote(target).partition("#")[0] for target in re.findall(r'href="([^"]+)"', html)]


def test_the_conclusion_comes_first_and_each_figure_is_the_evidences(bug):
    explain(bug, "debug.job=. ./mean.sh; mean 1 3", "debug.env=API_TOKEN=hunter2hunter2", "debug.switches=LOUD=1")
    fix(bug, MEAN.replace("total=0", "total=1"))
    bug("run", code=4)
    fix(bug)
    bug("run", code=0)
    path, text = report_of(bug)
    headings = ["Conclusion", "Reproduction", "Symptom", "Root cause", "Evidence", "How it was found", "The fix"]
    assert re.findall("^## (.*)", text, re.M) == [*headings, "Verification"]
    top = text.partition("## Reproduction")[0]
    assert "`mean` divides by the count" in top
    assert "Every caller" not in top
    assert "+1 −0 lines in 1 file, apart" in top
    assert "failed 2 of 2 runs before the fix, and passed 3 times" in top
    assert "Cautions" not in top
    assert "with a chance of 5%" in text  # 1/4 * 2/5 * 3/6
    assert "| `probe: ... was given 0 values` | [observe-1.log:1](logs/observe-1.log#L1) |" in text
    assert "| H2 | the list, `$@`, is empty | **confirmed** |" in text
    assert "`mean.sh`, `tests/empty.sh` (+1 −1). The step `recheck` stopped it: Run 1 of 3 fails as before" in text
    assert "export API_TOKEN=***\nsh repro.sh" in text
    assert "Switches: `LOUD=1`" in text
    assert str(bug.root) not in text
    assert all(link.is_file() for link in links(path))
    assert '+    echo "probe:' in (path.parent / "probe-1.diff").read_text()


def test_what_was_not_shown_stands_near_the_top_and_paddle_gets_its_copies(bug):
    bug.write(".paddle-agent/debug-logs/observe-1.log", "mine")
    explain(bug, "target=paddle", "language=zh", "debug.rounds=1", state="open")
    fix(bug)
    bug("run", code=3)
    bug("skip", "job", "--reason", f"没有更大的任务 {MARKUP}", code=0)
    bug("skip", "test-without-fix", "--reason", "构建太慢", code=0)
    bug("run", code=0)
    path, text = report_of(bug)
    assert re.findall("^## (.*)", text, re.M)[:5] == ["结论", "复现方式", "现象描述", "根因分析", "关键证据"]
    top = text.partition("## 复现方式")[0]
    for words in ("没有任何假设得到证实", "**未运行**", "从未见其失败", "被跳过：没有更大的任务", "构建太慢"):
        assert words in top

    folder = f"passgate-{bug.status()['run']}"
    copy = bug.root / ".paddle-agent/debug-analysis" / folder / path.name
    assert copy.read_text() == text
    assert all(link.is_file() for link in links(copy))
    assert "given 0 values" in bug.read(f".paddle-agent/debug-logs/{folder}/observe-1.log")
    assert bug.read(f".paddle-agent/debug-logs/{folder}/reproduce-2.log")
    assert bug.read(".paddle-agent/debug-logs/observe-1.log") == "mine"
    bug("verify", code=0)


def test_warnings_and_a_job_that_passed_only_on_a_second_try_are_cautions(bug):
    explain(bug, "debug.job=[ -e ../tried ] || { touch ../tried; exit 9; }", "debug.command=sh repro.sh")
    bug.write("repro.sh", ". ./mean.sh\nmean # of nothing\n")
    fix(bug)
    bug("run", code=4)
    bug("run", "--retry", "The card was reset.", code=0)
    cautions = report_of(bug)[1].partition("### Cautions")[2].partition("## Reproduction")[0]
    assert "**Warning:** `fix`: The fix changes what the reproduction runs: repro.sh." in cautions
    assert re.search("`job` passed only on a second try.*exit code 9", cautions)


def test_a_loop_that_was_stopped_shows_its_reason_and_its_last_log(bug):
    bug.write("repro.sh", '. ./mean.sh\n[ -z "$LOUD" ] || echo "ValueError: none in $PWD/data"\nmean\n')
    bug("start", "debug", "--set", "debug.job=true", "--set", "debug.switches=LOUD=1", code=4)
    bug.note("hypotheses", "## Hypotheses\n- H1: a value is no number\n- H2: the list is empty\n")
    bug.write("mean.sh", PROBED)
    bug("submit", "probe", code=0)
    bug("run", code=4)
    bug.note("findings", FINDINGS.format("open"))
    bug("run", code=4)
    bug("skip", "narrow", "--reason", "It is plain from the source.", code=0)
    bug.note("analysis", ANALYSIS)
    fix(bug)
    bug("run", code=0)
    text = report_of(bug)[1]
    assert "- The observations were stopped: It is plain from the source." in text
    assert "was skipped" not in text
    assert "**Warning:** No hypothesis was confirmed in 1 round," in text
    assert "ValueError: none in data" in text.partition("Digest of observe-1.log")[2]
    assert str(bug.root) not in text


def test_a_large_log_is_attached_as_an_excerpt_with_its_own_line_numbers(tmp_path):
    log = tmp_path / "big.log"
    log.write_text("".join(f"line {number} {'x' * 200}\n" for number in range(1, 10_001)))
    attached = LinkedLogs({"big.log": log})
    assert attached.link("big.log:5000") == "[big.log:5000](logs/big.log.excerpt.txt)"
    attached.write(tmp_path)
    kept = re.findall(r"^(\d+): line \1 ", (tmp_path / "logs/big.log.excerpt.txt").read_text(), re.M)
    assert list(map(int, kept)) == [*range(1, 101), *range(4990, 5011), *range(9901, 10_001)]


def test_init_recognises_paddle_and_its_settings_load(project):
    for name in ("CMakeLists.txt", "paddle/phi/a.h", "python/paddle/__init__.py", "my bug.py"):
        project.write(name, "")
    assert "passgate doctor debug" in project("init", "--script", "my bug.py", code=0).out
    settings = yaml.safe_load(project.read("passgate.yaml"))
    assert (settings["target"], settings["debug"]) == ("paddle", {"command": "python3 'my bug.py'"})
    project("doctor", "debug", code=0)


@pytest.mark.real
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_searches_and_a_stale_library_are_reported(bug, language):
    bug.write(".gitignore", "build/\nlibs/\n__pycache__/\n.pytest_cache/\n")
    bug.write("count.c", "int count(void) { return 0; }\n")
    bug.write("main.c", "int count(void);\nint main(void) { return count() < 0; }\n")
    bug.write("sizes.py", "def a(n):\n    return 1 / n\n\n\ndef b(n):\n    return 1 / n\n")
    bug.write("test_order.py", "seen = []\ndef test_a():\n    seen.append(1)\ndef test_b():\n    assert not seen\n")
    bug.write("repro.sh", '"$PASSGATE_ROOT"/libs/main\n. ./mean.sh\nmean\n')
    bug.write("mean.sh", FIXED)
    bug.commit()
    bug.git("tag", "good")
    bug.write("mean.sh", MEAN)
    bug.git("commit", "-qam", "Simplify <mean>")
    bug.write("../golden.json", '{"system.machine": "sparc"}')
    build = "mkdir -p build; cc -shared -fPIC -o build/libcount.so count.c"
    first = f"mkdir libs; {build}; cp build/* libs; cc -o libs/main main.c -Llibs -lcount -Wl,-rpath,'$ORIGIN'"
    subprocess.run(first, shell=True, cwd=bug.root, check=True)
    searches = ["bisect.good=good", "polluter.test=test_order.py::test_b", "twins.pattern=1 / $N"]
    others = [f"environment.golden={bug.root.parent}/golden.json", "debug.command=sh repro.sh", "debug.job=true"]
    explain(bug, *searches, *others, f"debug.build={build}", "debug.libraries=build/*.so", f"language={language}")
    bug.write("count.c", "int count(void) { return 1; }\n")
    bug.write("sizes.py", bug.read("sizes.py").replace("1 / n", "n and n**-1", 1))
    fix(bug)
    bug("run", code=3)
    bug("run", "--set", 'debug.install=cp build/libcount.so "$PASSGATE_ROOT"/libs', code=4)
    bug.note("twin-notes", "## Twins\nsizes.py:6: `b` is never given zero.\n")
    bug("run", code=0)
    path, text = report_of(bug)
    assert f"`{bug.git('rev-parse', 'HEAD')[:12]}` Simplify \\<mean\\>" in text
    for words in ("`test_order.py::test_a`", "is never given zero", "`libs/libcount.so", "`sparc`"):
        assert words in text
    assert all(link.is_file() for link in links(path))
