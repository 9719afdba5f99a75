import json
from pathlib import Path

import pytest

from passgate.analysis.unittests._tree import matching
from passgate.analysis.unittests.sources import index_sources
from passgate.analysis.unittests.suites import find_suites


def files_in(root):
    return [str(path.relative_to(root)) for path in root.rglob("*")]


def suites_of(root, name, globs):
    return find_suites(root, name, globs, files_in(root))


def pass_sources(root, name, globs):
    return index_sources(root, matching(files_in(root), globs)).files_of(name)


def plant(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def a_pass(name, stem):
    return {
        f"{stem}.h": f"class {name} : public Pass {{}};",
        f"{stem}.cpp": f"Status {name}::RunOnFunction(Function &f)\n{{}}",
    }


def a_test(suite, header="", uses="", macro="TEST_F"):
    return f'#include "{header}"\n{macro}({suite}, Works) {{ {uses} it; }}\n'


def test_suites_by_name_by_file_and_by_use(tmp_path):
    files = a_pass("SplitK", "src/cube") | a_pass("Fold", "src/fold") | a_pass("SplitKLate", "src/late")
    files |= {
        "tests/a.cpp": a_test("TestSplitKPass") + a_test("KSplitTest") + a_test("SplitKernelTest"),
        "tests/b.cpp": a_test("SplitKLateTest") + "/*\nTEST(SplitKOld, A) {}\n*/",
        "tests/test_cube.cpp": a_test("Matmul"),
        "tests/test_shapes.cpp": a_test("Shapes", "src/cube.h", "SplitK"),
        "tests/test_include_only.cpp": a_test("Idle", "src/cube.h"),
        "tests/test_fold.cpp": a_test("Constants", "src/cube.h", "SplitK"),
    }
    suites = suites_of(plant(tmp_path, files), "SplitK", ["tests/**/*.cpp"])
    assert suites.gtest_filter == "KSplitTest.*:Matmul.*:Shapes.*:TestSplitKPass.*"
    assert "Shapes (using its class)" in suites.how
    assert find_suites(tmp_path, "SplitK", ["tests"], ["tests/b.cpp", "tests/gone.cpp"]).names == ("SplitKLateTest",)


@pytest.mark.parametrize(
    ("macro", "expected"),
    [("TEST_P", "Fold.*:*/Fold.*"), ("TYPED_TEST", "Fold/*.*"), ("TYPED_TEST_P", "Fold/*.*:*/Fold/*.*")],
)
def test_the_filter_covers_generated_names(tmp_path, macro, expected):
    plant(tmp_path, {"t/a.cc": a_test("Fold", macro=macro)})
    assert suites_of(tmp_path, "Fold", ["*.cc"]).gtest_filter == expected


def test_a_test_of_the_whole_pipeline_is_no_suite_of_its_own(tmp_path):
    files = {"src/passes.h": "".join(f"struct {name} : Pass {{}};" for name in ("Aa", "Bb", "Cc", "Dd"))}
    files["tests/passes_test.cpp"] = a_test("Pipeline", "passes.h", "Aa a; Bb b; Cc c; Dd")
    suites = suites_of(plant(tmp_path, files), "Aa", ["tests/*"])
    assert (suites.names, suites.gtest_filter) == ((), "*")


def test_sources(tmp_path):
    files = a_pass("OoOSchedule", "src/schedule_ooo") | {
        "src/user.cpp": "class OoOSchedule;\n// OoOSchedule::RunOnFunction(f) {\n"
        "void g() { OoOSchedule::RunOnFunction(f); }",
        "inc/re.hpp": "struct API RedundancyEliminationPass final : PassInfoMixin<X> {};",
        "src/dead-code.cc": "void run() {}",
        "src/dead_code_test.cc": a_test("DeadCode"),
    }
    plant(tmp_path, files)
    assert pass_sources(tmp_path, "OoOSchedule", ["src/**"]) == ["src/schedule_ooo.cpp", "src/schedule_ooo.h"]
    assert pass_sources(tmp_path, "redundancy-elimination", []) == ["inc/re.hpp"]
    assert pass_sources(tmp_path, "redundancy-elimination", ["src"]) == []
    assert pass_sources(tmp_path, "DeadCode", ["**/*"]) == ["src/dead-code.cc"]


@pytest.mark.parametrize("version", ["r0.2.0", "HEAD"])
def test_pyptos_names(tmp_path, samples, version):
    """Test files get names that give nothing away, except for the three suites whose own names do not either."""
    table = json.loads((samples / "pypto/pass_sources_and_test_suites.json").read_text())[version]
    by_file = {
        "SplitLargeLocalRawTest": "test_split_raw_tensor",
        "TestInsertCopyPass": "test_insert_op_for_viewassemble",
        "PassTest": "test_infer_memory_conflict",
    }
    for name, facts in table.items():
        for source in facts["source"]:
            plant(tmp_path, {source: a_pass(name, "x")["x" + Path(source).suffix]})
    suites = [suite for facts in table.values() for suite in facts["likely_suites"]]
    plant(tmp_path, {f"ut/{by_file.get(suite, number)}.cpp": a_test(suite) for number, suite in enumerate(suites)})
    for name, facts in table.items():
        assert set(pass_sources(tmp_path, name, ["framework/src"])) == set(facts["source"])
        assert set(suites_of(tmp_path, name, ["ut"]).names) == set(facts["likely_suites"]), name
