import json

import pytest

from passgate.cli.main import main


@pytest.fixture
def hotspots(capsys):
    def run(*words):
        code = main(["hotspots", "--json", *map(str, words)])
        return code, json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("form", ["perf-script", "folded"])
@pytest.mark.parametrize(("stacks", "exit_code"), [("dwarf", 0), ("fp", 3)])
def test_real_pypto_profiles(hotspots, samples, stacks, exit_code, form):
    expected = json.loads((samples / "pypto/perf/expected.json").read_text())[stacks]
    path = samples / f"pypto/perf/{stacks}.{form}.txt"
    _, whole = hotspots(path)
    assert (whole["samples"], whole["samples_by_pass"]) == (expected["samples"], expected["samples_by_pass"])
    assert whole["seconds"] == pytest.approx(expected["folded_total"] / 1e9)
    own = {function["name"]: function["self"] for function in whole["functions"]}
    own["[unknown]"] = sum(count for name, count in own.items() if name.startswith("["))
    assert [[name, own[name]] for name, _ in expected["top_leaf_frames"]] == expected["top_leaf_frames"]
    code, inside = hotspots(path, "--pass", "AssignMemoryType")
    assert (code, inside["samples"]) == (exit_code, expected["samples_by_pass"]["AssignMemoryType"])


def test_every_version_of_perf_script(hotspots, samples):
    results = {path.name.split("-")[1]: hotspots(path) for path in (samples / "perf-script").glob("*.txt")}
    counts = {"cycles": 111, "dd": 11, "funcab": 228, "java": 2, "js": 2, "mirageos": 53, "numa": 200}
    assert {name: (code, data["samples"]) for name, (code, data) in results.items()} == {
        name: (0, count) for name, count in counts.items()
    }
    assert not any("left out" in note for _, data in results.values() for note in data["notes"])


@pytest.mark.parametrize(
    ("text", "words", "code", "verdict"),
    [
        ("main;P::RunOnFunction 50", ["--pass", "P"], 0, "pass"),
        ("main;P::RunOnFunction 5", ["--pass", "P"], 0, "warning"),
        ("main;P::RunOnFunction 50", ["--pass", "Q"], 3, "inconclusive"),
        ("cc;[cc];[cc] 50", [], 3, "inconclusive"),
        ("", [], 3, "inconclusive"),
    ],
)
def test_verdicts(hotspots, tmp_path, text, words, code, verdict):
    (tmp_path / "p").write_text(text)
    got, data = hotspots(tmp_path / "p", *words)
    assert (got, data["verdict"]) == (code, verdict)
    assert hotspots(tmp_path / "p", *words, "--strict")[0] == (1 if verdict == "warning" else code)
    assert main(["hotspots", str(tmp_path / "p"), *words]) == code


@pytest.mark.parametrize(("samples", "flat"), [(2, False), (50, True)])
def test_a_moment_in_the_loader_is_not_blamed_on_frame_pointers(hotspots, tmp_path, samples, flat):
    (tmp_path / "p").write_text(f"_dl_start;_dl_relocate_object {samples}")
    code, data = hotspots(tmp_path / "p", "--pass", "P")
    assert (code, "flat" in data["reasons"][0]) == (3, flat)
