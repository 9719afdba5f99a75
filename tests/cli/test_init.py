import contextlib

import yaml


def test_a_cmake_project_is_recognised_and_doctor_says_what_is_left_to_fill_in(project):
    project.write("CMakeLists.txt", "")
    assert project("init", "--json", code=0).json["target"] == "cmake"
    findings = project("doctor", code=1).out
    assert "'pass' is not set" in findings
    assert "'workload.command' is not set" in findings


def test_a_pypto_checkout_is_recognised_although_it_has_cmake_too(project):
    for name in ("CMakeLists.txt", "build_ci.py", "framework/src/passes/pass.h", "my: 算子.py"):
        project.write(name, "")
    project("init", "--pass", "No: #1", "--script", "my: 算子.py", code=0)
    settings = yaml.safe_load(project.read("passgate.yaml"))
    assert (settings["target"], settings["pass"], settings["workload"]["script"]) == ("pypto", "No: #1", "my: 算子.py")


def test_an_existing_file_is_left_alone(project):
    project.write("passgate.yaml", "pass: Mine")
    project("init", "--target", "cmake", code=2)
    assert project.read("passgate.yaml") == "pass: Mine"


def test_an_unknown_project_is_told_to_choose(project):
    assert "--target" in project("init", code=2).err


def test_names_are_written_as_they_were_typed(project):
    project("init", "--target", "pypto", "--pass", "调度<𠮷>", code=0)
    assert 'pass: "调度<𠮷>"' in project.read("passgate.yaml")


def test_a_target_for_triage_is_not_on_offer(project):
    with contextlib.suppress(SystemExit):
        project("init", "--target", "host", code=2)
    assert not (project.root / "passgate.yaml").exists()
