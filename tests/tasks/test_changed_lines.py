"""The step `lines` of pass-perf, on a real library with a program and a test of its own."""

import shutil
from pathlib import Path

import pytest
import yaml

from tests.support.project import Project

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")

PASS = """\
int pass(int x) {
    if (x == 1)
        return 10;
    if (x == 2)
        return 20;
    if (x == 3)
        return 30;
    if (x == 4)
        return 40;
    return 0;
}
"""
TEST = r"""
int pass(int), puts(const char *);
int main(void) {
    puts("like gtest\n[==========] Running 1 test from 1 test suite.\n[ RUN      ] P.A");
    pass(1);
    puts("[       OK ] P.A (0 ms)\n[==========] 1 test from 1 test suite ran. (0 ms total)");
}
"""
BUILD = """\
[ $PASSGATE_BUILD_TYPE = Debug ] && flags=-g || flags=-O1
gcc $flags -shared -fPIC src/pass.c -o "$PASSGATE_INSTALL_DIR/libpass.so"
gcc src/main.c -L"$PASSGATE_INSTALL_DIR" -lpass '-Wl,-rpath,$ORIGIN' -o "$PASSGATE_INSTALL_DIR/main"
"""
SHARED = """\
mkdir -p out; gcc -O1 -shared -fPIC src/pass.c -o out/libpass.so
gcc tests/test.c -Lout -lpass -o out/test; LD_LIBRARY_PATH="$PWD/out" out/test
"""
BY_BUILD_TYPE = """\
[ $PASSGATE_BUILD_TYPE = Debug ] && flags=-g || flags=-O1
gcc $flags tests/test.c src/pass.c -o "$PASSGATE_BUILD_DIR/test"; "$PASSGATE_BUILD_DIR/test"
"""
STATIC = "mkdir -p out; gcc tests/test.c src/pass.c -o out/test; out/test"


def editing(root, tests):
    project = Project(root)
    project.write("src/pass.c", PASS)
    project.write("src/main.c", "int pass(int);\nint main(void) { pass(2); }\n")
    project.write("tests/test.c", TEST)
    project.write(".gitignore", "out/\n")
    settings = {
        "pass": "P",
        "build": {"command": BUILD},
        "tests": {"command": tests, "filter": "P.*"},
        "workload": {"command": ["{{ install_dir }}/main"]},
    }
    project.write("passgate.yaml", yaml.safe_dump(settings))
    project.commit()
    flow = yaml.safe_load((Path(__file__).parents[2] / "flows" / "pass-perf.yaml").read_bytes())
    real = {step["id"]: step for step in flow["steps"]}
    flow["steps"] = [
        {"id": "edit", "await": "edit", "sections": real["edit"]["sections"], "form": "edit"},
        {"id": "tests", "task": "unit_tests"},
        {"id": "debug", "task": "build", "with": {"type": "Debug"}},
        {"id": "corpus", "run": """echo '{"reached": ["src/pass.c:9"]}' > "$PASSGATE_OUT/facts.json" """},
        {
            "id": "lines",
            "task": "changed_lines",
            "with": {"build": "debug", "edit": "edit", "tests": "tests", "corpus": "corpus"},
            "expect": real["lines"]["expect"],
        },
    ]
    project.start(yaml.safe_dump(flow))
    project("run", code=4)
    return project


def submit(project, *note):
    result = project("submit", "edit", *note)
    if not project.receipts("lines") or project.states()["edit"] == "done":
        result = project("run")
    return result, project.receipts("lines")[-1]["facts"]


@pytest.mark.parametrize("tests", [SHARED, BY_BUILD_TYPE], ids=["shared", "build type"])
def test_an_unreached_line_reopens_the_edit_until_the_note_says_why(tmp_path, tests):
    project = editing(tmp_path / "a repo", tests)
    project.write("src/pass.c", PASS.replace("0;\n    if", "1;\n    if").replace("40", "41") + "int declared(void);\n")
    assert "but not src/pass.c:7" in project("try").text
    result, facts = submit(project)
    counts = {"lines": 4, "by_inputs": 1, "by_tests": 1, "by_workload": 1}
    assert facts == counts | {"unreached": ["src/pass.c:7"], "unchecked": [], "obstacles": []}
    assert "src/pass.c:7" in result.text
    assert project.states()["edit"] == "waiting"
    submit(project, project.write("../note.md", "## 未覆盖的行\nNo caller passes 3.\n"))
    assert project.states()["lines"] == "done"


def test_what_cannot_be_watched_is_said(tmp_path):
    project = editing(tmp_path / "repo", STATIC)
    project.write("src/pass.c", PASS.replace("10", "11"))
    project.write("src/driver.py", "print(1)\n")
    project.write("src/only_a_comment.py", "# nothing\n")
    result, facts = submit(project)
    assert facts["unreached"] == ["src/pass.c:3"]
    assert "The unit tests could not be watched" in result.text
    assert [text.partition(". ")[0] for text in facts["unchecked"]] == [
        "The Debug build has no line table for src/driver.py"
    ]
