"""From `init` to a build, for projects in make and Python."""

import subprocess
import sys

import pytest
import yaml

from passgate.analysis.unittests.changes import inline_tests

BUILDS = """
uses: [workload, optimising]
steps:
  - {id: release, task: build, with: {type: Release}}
  - {id: debug, task: build, with: {type: Debug}}
  - {id: edit, await: edit}
  - {id: tests, task: unit_tests}
  - {id: candidate, task: build, with: {type: Debug}}
  - {id: lines, task: changed_lines, with: {build: candidate, edit: edit, tests: tests}}
"""
MAKEFILE = """include config.mk
PROG = tool
CFLAGS = -O1 -DNAME=$(NAME)
$(PROG): main.o
\t$(CC) -s -o $@ main.o
check: $(PROG)
\t./tool > got.txt
"""
MAIN = """#include <stdio.h>
int fold(int n)
{
    if (n > 5)
        return 1;
    return NAME;
}
int main(int count, char **words) {
#ifdef __OPTIMIZE__
    printf("optimised ");
#endif
    printf("%d", fold(count));
}
"""
FOLD = """def fold(n):
    '''Folds.'''
    if n > 5:
        return (1 +
                1)
    total = (n +
             3)
    return total
"""


def files(project):
    inside = (path for path in project.root.rglob("*") if not {".git", ".passgate"} & set(path.parts))
    return {path: path.read_bytes() for path in inside if path.is_file()}


def facts(project, step):
    return project.receipts(step)[-1]["facts"]


def settings(project):
    return yaml.safe_load(project.read("passgate.yaml"))


@pytest.fixture
def made(project):
    (project.root / "Makefile").write_text(MAKEFILE)
    project.write("main.c", MAIN)
    project.write(".gitignore", "config.mk\n")
    project.write("config.mk", "NAME = 7\n")
    project.write("input.txt", "1\n")
    project.commit()
    project("init", "--pass", "fold", "--script", "input.txt", code=0)
    return project


def test_make_builds_each_type_in_a_copy_whatever_the_user_has_built(made):
    def printed(step):
        return subprocess.check_output([made.evidence(step) / "install" / "tool"], text=True)

    subprocess.run(["make", "NAME=99"], cwd=made.root, check=True, capture_output=True)
    before = files(made)
    made.start(BUILDS, code=4)
    assert files(made) == before
    assert (printed("release"), printed("debug")) == ("optimised 7", "7")
    assert (facts(made, "release")["optimised"], facts(made, "debug")["optimised"]) == (True, False)

    made.write("main.c", MAIN.replace("return 1", "return 2").replace("return NAME", "return NAME + 1"))
    made("submit", "edit", code=0)
    made("run", code=0)
    assert printed("candidate") == "8"
    assert [path.name for path in (made.evidence("candidate") / "install").iterdir()] == ["tool"]
    assert (facts(made, "lines")["unreached"], facts(made, "lines")["by_tests"]) == (["main.c:5"], 1)
    assert files(made).keys() == before.keys()


def test_a_second_edit_is_accepted_without_a_complaint_about_the_first(made):
    flow = "steps: [{id: edit, await: edit}, {id: check, run: 'true'}, {id: last, await: note}]"
    made.start(flow, code=4)
    for number in (2, 3):
        made.write("main.c", MAIN.replace("return 1", f"return {number}"))
        assert made("submit", "edit", code=0).out.splitlines()[2:] == ["next: passgate run"]
        made("run", code=4)


def test_doctor_tries_the_build_and_the_workload(made):
    before = files(made)
    assert "The workload ran" in made("doctor", code=0).out
    assert "The build's programs are: tool." in made("doctor", "--set", 'workload.command=["toll"]', code=1).out
    assert files(made) == before
    (made.root / "config.mk").unlink()
    assert "config.mk: No such file" in made("doctor", code=1).out


def test_doctor_doubts_the_standard_output_only_if_it_saw_none(made):
    assert "Only the workload's standard output" not in made("doctor", code=0).out
    assert "Only the workload's standard output" in made("doctor", "--set", "workload.command=true x", code=0).out


def test_doctor_names_what_the_workload_writes_into_the_source(made):
    assert "Delete a.out." in made("doctor", "--set", "workload.command=tool; touch a.out", code=1).out


def test_doctor_says_where_the_pass_was_inlined(made):
    made.write("main.c", MAIN.replace("int fold", "static int fold"))
    said = made("doctor", code=1).out
    assert "fold was inlined into main" in said and "function: main." in said


def test_a_file_that_the_compiler_leaves_in_its_build_meets_no_later_run(made):
    flow = """
uses: [workload, optimising]
steps:
  - {id: release, task: build, with: {type: Release}}
  - {id: timings, task: time_passes, with: {build: release}, expect: [not facts.problems]}
"""
    command = 'workload.command=tool; cd "$PASSGATE_INSTALL_DIR"; test ! -e stub; touch stub'
    made.start(flow, "--set", command, "--set", "timings.reader=process", code=0)
    assert len(facts(made, "timings")["samples"]) > 1
    assert [path.name for path in (made.evidence("release") / "install").iterdir()] == ["tool"]


def test_unread_tests_that_fail_on_the_baseline_have_a_way_on(made):
    flow = "uses: [workload, optimising]\nsteps: [{id: tests, task: unit_tests}]"
    said = made.start(flow, "--set", "tests.command=echo ...diff a; exit 1", code=1).text
    assert "describe a test's line in tests.pattern" in said


def test_the_program_and_the_tests_are_read_from_a_template_for_configure(project):
    project.write("configure", "")
    rules = "$(THIS)$x : main$o\n\t@ECHO_LD@$(CC) -o $@ main$o\ncheck \\\nmore:\t$(THIS)$x\n\techo $$x\n"
    (project.root / "makefile.in").write_text("THIS = yacc\nx = @EXEEXT@\no = .@OBJEXT@\n" + rules)
    project("init", "--pass", "fold", "--script", "in.y", code=0)
    written = settings(project)
    assert (written["workload"]["command"][0], written["tests"]) == ("yacc", {"command": "make check"})


def test_python_is_built_once_and_its_changed_lines_are_watched(project):
    project.write("cc/__init__.py", "")
    project.write("cc/__main__.py", "from cc.fold import fold\nprint(fold(1))\n")
    project.write("cc/fold.py", FOLD)
    project.write("tests/check.py", "from cc.fold import fold\nprint(f'1..1\\nok 1 - {fold(1) > 0}')\n")
    project.write("input.txt", "1\n")
    project("init", "--pass", "fold", "--script", "input.txt", code=0)
    assert settings(project)["workload"]["command"] == ["{{ params.python }}", "-m", "cc", "{{ script }}"]
    before = files(project)
    chosen = [f"python={sys.executable}", 'tests.command="$PASSGATE_PYTHON" tests/check.py']
    project.start(BUILDS, *(word for each in chosen for word in ("--set", each)), code=4)
    assert facts(project, "debug")["digest"] == facts(project, "release")["digest"]
    assert not project.receipts("debug")[-1]["processes"]

    project.write("cc/fold.py", FOLD.replace("1)", "2)").replace("3)", "4)").replace("Folds", "It folds"))
    project("submit", "edit", code=0)
    project("run", code=0)
    lines = facts(project, "lines")
    assert (lines["lines"], lines["by_tests"], lines["unreached"], lines["unchecked"]) == (2, 1, ["cc/fold.py:5"], [])
    assert files(project).keys() == before.keys()


def test_a_python_package_is_told_from_its_makefile(project):
    project.write("Makefile", "lint:\n")
    project.write("pyproject.toml", '[project]\nname = "x"\nscripts = {x-gui = "x.gui:main", x-opt = "x.opt:main"}\n')
    project.write("x/passes.py", 'def cse(op): ...\n\n\nclass Eliminate(Pass):\n    name = "cse"\n')
    project.write("tests/ir/lit.cfg", "")
    project.write("tests/ir/a.mlir", "// RUN: x-opt -p cse %s\n")
    project("init", "--pass", "cse", "--script", "long.mlir", code=0)
    written = settings(project)
    assert (written["target"], written["workload"]["command"]) == ("python", ["x-opt", "{{ script }}"])
    assert written["timings"] == {"reader": "function", "function": "Eliminate"}
    assert written["tests"] == {"runner": "lit", "command": "lit -v ${PASSGATE_FILTER:-tests/ir}"}
    assert written["corpus"]["files"] == ["tests/**/*.mlir"]


@pytest.mark.parametrize(
    ("name", "text", "target", "program"),
    [
        ("Cargo.toml", '[package]\nname = "rcc"\n', "cargo", "rcc"),
        ("Cargo.toml", '[package]\nname = "a"\n[[bin]]\nname = "b"\npath = "src/main.rs"\n', "cargo", "b"),
        ("CMakeLists.txt", "project(mycc C)\r\nadd_executable(${PROJECT_NAME} a.c)\r\n", "cmake", "mycc"),
        ("makefile", "OBJS = a.o \\\n b.o\nall: cc1\ncc1: ${OBJS}\n", "make", "cc1"),
        ("Makefile", "O := out\nall:\n\tcc a.c -o $(O)/cc1\n", "make", "{{ install_dir }}/out/cc1"),
    ],
)
def test_the_program_is_guessed_and_an_unknown_pass_times_the_process(project, name, text, target, program):
    (project.root / name).write_text(text, "utf-8-sig")
    project.write("src/main.rs", "")
    project("init", "--pass", "Nowhere", "--script", "in.txt", code=0)
    written = settings(project)
    assert (written["target"], written["workload"]["command"][0]) == (target, program)
    assert written["timings"] == {"reader": "process"}
    assert list(written.get("build", ())) == {"cargo": ["where"], "cmake": ["install"], "make": []}[target]


def test_only_the_tests_of_a_rust_file_are_its_tests():
    tests = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {\n        assert!(f());\n    }\n}\n"
    assert inline_tests(f"#[cfg(test)]\nuse x;\nfn f() {{\n}}\n{tests}fn g() {{\n}}\n") == tests
