import pytest

from passgate.analysis.twins import find
from tests.support import humanize_history
from tests.support.project import Project

STATS = """\
def mean(xs):
    return sum(xs) / len(xs)


def spread(xs):
    # 极差
    return (max(xs) - min(xs)) / len(xs)
"""
FIXED = STATS.replace("sum(xs) / len(xs)", "sum(xs) / max(1, len(xs))")
DIVISION = "$A / len($B)"
KERNEL = """\
template <typename T>
void {name}(const Context& ctx, int numel) {{
  auto* p = ctx.template Alloc<T>(out);
{guard}  Fill<T><<<Grid(numel), 256>>>(p, numel);
}}
"""


def commit(project, files):
    for name, text in files.items():
        project.write(name, text)
    project.commit()


def sites(project, *args):
    return [(s["state"], s["kind"], s["place"]) for s in project("twins", *args, "--json", code=0).json["sites"]]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("gbk", "\r\n")])
def test_a_twin_is_given_at_todays_line_with_the_callers(project, encoding, newline):
    path = project.root / "统计.py"
    path.write_text(STATS, encoding, newline=newline)
    commit(project, {"app.py": "def main():\n    print(stats.mean([]), spread([]))\n"})
    path.write_text("import os\n\n" + FIXED, encoding, newline=newline)
    result = project("twins", DIVISION, "--json", code=0).json
    assert (result["verdict"], result["changed"]) == ("warning", 1)
    assert [(s["place"], s["kind"], s["function"], s["code"]) for s in result["left_alone"]] == [
        ("统计.py:9", "occurrence", "spread", "return (max(xs) - min(xs)) / len(xs)"),
        ("app.py:2", "caller", "main", "print(stats.mean([]), spread([]))"),
    ]
    assert "left alone  occurrence  统计.py:9" in project("twins", DIVISION, "--strict", code=1).out


def test_a_whole_fix_passes_and_leaves_the_repository_as_it_was(project):
    commit(project, {"stats.py": STATS})
    project.write("stats.py", STATS.replace("len(xs)", "(len(xs) or 1)"))
    project.write("test_stats.py", "assert mean([]) == 0\n")
    before = project.git("status", "--porcelain", "--ignored")
    assert project("twins", DIVISION, "--strict", code=0).out.startswith("Pass: The fix changed 2 places")
    assert project.git("status", "--porcelain", "--ignored") == before


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x = f(a + 1)\n    y = f(a)", [("changed", 2), ("left_alone", 3)]),
        ("x = f(a)\n    y = safe(a)", [("left_alone", 2), ("changed", 3)]),
        ("x = abs(f(a))\n    y = f(a)", [("changed", 2), ("left_alone", 3)]),
        ("z = f(  # why\n        a,\n    )\n    y = f(a)", [("left_alone", 2), ("left_alone", 5)]),
        ("x = f(a)\n    if not a:\n        return\n    y = f(a)", [("left_alone", 2), ("guarded", 5)]),
        ("if a.size:\n        x = f(a)\n    y = f(a)", [("guarded", 3), ("left_alone", 4)]),
        ("if not b:\n        return\n    x = f(a)\n    y = f(a)", [("left_alone", 4), ("left_alone", 5)]),
        ("if not a:\n        log()\n    x = f(a)\n    y = f(a)", [("left_alone", 4), ("left_alone", 5)]),
        ("x = safe(a)\n    y = f(a)\n    z = f(b)", [("changed", 2), ("left_alone", 3), ("new", 4)]),
    ],
)
def test_what_became_of_two_equal_sites(project, body, expected):
    commit(project, {"m.py": "def g(a, b):\n    x = f(a)\n    y = f(a)\n"})
    project.write("m.py", f"def g(a, b):\n    {body}\n")
    assert sites(project, "f($A)") == [(state, "occurrence", f"m.py:{line}") for state, line in expected]


def test_a_site_that_moved_to_another_file_is_left_alone_and_a_new_copy_is_shown(project):
    commit(project, {"stats.py": STATS})
    project.write("stats.py", FIXED.partition("def spread")[0])
    project.write("more.py", "def half(ys):\n    return 2 / len(ys)\ndef spread" + STATS.partition("def spread")[2])
    left = project("twins", DIVISION, "--json").json["left_alone"]
    assert [(s["state"], s["place"]) for s in left] == [("new", "more.py:2"), ("left_alone", "more.py:5")]


def test_a_guarded_launch_and_its_legacy_twin(project):
    files = {"gpu/one_hot.cu": "OneHot", "legacy/one_hot.cuh": "OneHotRaw"}
    commit(project, {path: KERNEL.format(name=name, guard="") for path, name in files.items()})
    commit(project, {"api.cc": "void Api() {\n  phi::OneHot<float>(ctx, 0);\n}\n", "api.py": "OneHot(1)\n"})
    commit(project, {"gpu/one_hot.cu": KERNEL.format(name="OneHot", guard="  if (numel == 0) return;\n")})
    assert sites(project, "Fill<<<$$$>>>($$$)", "--fix", "HEAD") == [
        ("guarded", "occurrence", "gpu/one_hot.cu:5"),
        ("left_alone", "occurrence", "legacy/one_hot.cuh:4"),
        ("left_alone", "caller", "api.cc:2"),
    ]
    assert len(sites(project, "Fill($$$)", "gpu", "--base", "HEAD~", "--lang", "CUDA")) == 1


@pytest.mark.parametrize("pattern", ["$K<<<$$$>>>($$$)", "void ForRange::operator()($$$) { $$$ }"])
def test_a_fix_in_one_user_of_a_helper_shows_the_others(project, pattern):
    user = "void {}(int n) {{\n{}  funcs::ForRange<GPU> each(ctx, n);\n}}\n".format
    helper = "struct ForRange {\n  void operator()(F f) { Apply<<<grid, 1>>>(f); }\n};\n"
    commit(project, {"range.h": helper, "tril.cu": user("Tril", ""), "tril_grad.cu": user("TrilGrad", "")})
    project.write("tril.cu", user("Tril", "  PADDLE_ENFORCE_GT(n, 0);\n"))
    assert sites(project, pattern) == [
        ("left_alone", "occurrence", "range.h:2"),
        ("guarded", "caller", "tril.cu:3"),
        ("left_alone", "caller", "tril_grad.cu:2"),
    ]


def test_a_static_function_is_called_in_its_own_file_alone(project):
    text = "static void copy(char *s) {\n  strcpy(b, s);\n}\nint main() { copy(0); }\n"
    commit(project, {"a.c": text, "b.c": "void g() { copy(1); }\n"})
    project.write("a.c", text.replace("strcpy(b, s)", "strlcpy(b, s, 8)"))
    assert sites(project, "strcpy($D, $S)") == [("changed", "occurrence", "a.c:2"), ("left_alone", "caller", "a.c:4")]


def test_another_language_has_occurrences_and_says_that_callers_are_missing(project):
    commit(project, {"a.rs": "fn a() { x.unwrap(); }\nfn b() { y.unwrap(); }\n"})
    project.write("a.rs", "fn a() { x?; }\nfn b() { y.unwrap(); }\n")
    result = project("twins", "$A.unwrap()", "--json").json
    assert [(s["place"], s["function"]) for s in result["left_alone"]] == [("a.rs:2", "b")]
    assert "The callers of a were not looked for." in result["reasons"]


def test_files_that_cannot_be_searched_are_named_and_bar_a_pass(project):
    files = {"big.py": "1 / len(x)\n" + "#" * find.MAX_FILE_BYTES, "blob.py": "\0/len", "torn.py": "x = [1 / len(\n"}
    commit(project, {"a.py": "1 / len(x)\n", **files})
    project.write("a.py", "1\n")
    result = project("twins", DIVISION, "--json").json
    assert (result["verdict"], result["left_alone"]) == ("warning", [])
    assert [reason.split()[0] for reason in result["skipped"]] == ["big.py", "blob.py", "torn.py:1"]


def test_what_proves_nothing(project):
    commit(project, {"stats.py": STATS, "many.py": "f(1)\n" * (find.MAX_LEFT_ALONE + 1)})
    assert "no file of a known language" in project("twins", DIVISION, code=3).out
    project.write("stats.py", FIXED)
    for pattern, reason in {
        "sum($A": "does not parse as python",
        "absent($A)": "matches nothing in the base",
        "max(1, $A)": "only in the fixed source",
        "f($A)": "narrower pattern",
    }.items():
        assert reason in project("twins", pattern, "--json", code=3).reason


def test_bad_usage(project, tmp_path):
    commit(project, {"stats.py": STATS})
    for args, message in {
        ("--lang", "pyton"): "Did you mean 'python'",
        ("--base", "nope"): "'nope' is not a commit",
        ("missing/",): "matches no file",
        ("..",): "outside the repository",
    }.items():
        assert message in project("twins", DIVISION, *args, code=2).err
    assert "not in a git repository" in Project(tmp_path / "plain", git=False)("twins", DIVISION, code=2).err


@pytest.mark.real
def test_the_line_that_humanize_4_12_1_missed(tmp_path):
    commits = humanize_history.make(tmp_path)
    project = Project(tmp_path, git=False)
    for pattern in ('f"{bytes_}$TEXT"', "{bytes_}"):
        assert sites(project, pattern, "src", "--base", commits["4.12.0"], "--fix", commits["4.12.1"]) == [
            ("left_alone", "occurrence", "src/humanize/filesize.py:94"),
            ("changed", "occurrence", "src/humanize/filesize.py:97"),
        ]
        whole = project("twins", pattern, "src", "--base", commits["4.12.0"], "--fix", commits["4.12.3"], "--json")
        assert whole.json["verdict"] == "pass"


def test_it_speaks_chinese(project, monkeypatch):
    commit(project, {"stats.py": STATS})
    project.write("stats.py", FIXED)
    monkeypatch.setenv("PASSGATE_LANGUAGE", "zh")
    assert project("twins", DIVISION, code=0).out.startswith("警告：修复改动了 1 处，另有 1 处未改动。")
    assert [state for state, _, _ in sites(project, DIVISION)] == ["changed", "left_alone"]
