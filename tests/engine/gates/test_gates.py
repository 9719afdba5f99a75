import shutil

import pytest

from tests.engine.flows import CAUSE, CHAIN, EDIT, PAUSED_CHAIN, open_edit

FACTS = """
params:
  least: {type: int, default: 1}
steps:
  - {id: fix, await: edit}
  - id: test
    run: echo '{"tests":0,"values":[1]}' > "$PASSGATE_OUT/facts.json"
    %s
  - id: time
    run: "true"
    %s
"""


def with_condition(repo, key, otherwise):
    facts = "facts" if key == "expect" else "steps.test"
    condition = (
        f"{{that: {facts}.tests >= params.least, message: 'Ran {{{{ {facts}.tests }}}}.', otherwise: {otherwise}}}"
    )
    repo.start(FACTS % ((f"expect: {condition}", "") if key == "expect" else ("", f"require: {condition}")), code=4)
    repo.write("main.txt", "fixed\n")
    repo("submit", "fix", code=0)


@pytest.mark.parametrize("key", ["expect", "require"])
@pytest.mark.parametrize(
    ("otherwise", "code", "state"), [("refuse", 3, "refused"), ("fail", 1, "failed"), ("reopen", 4, "waiting")]
)
def test_an_unmet_condition_stops_the_run(repo, key, otherwise, code, state):
    with_condition(repo, key, otherwise)
    result = repo("run", "--json", code=code)
    assert (result.json["state"], result.reason["rule"], result.reason["message"]) == (state, "sufficient", "Ran 0.")
    repo("run", "--step", "time", code=3)
    repo("verify", code=3)
    repo("run", "--set", "least=0", code=0)
    assert repo.taken() == ["fix", "test", "time"]


@pytest.mark.parametrize("key", ["expect", "require"])
def test_a_warning_passes_unless_strict(repo, key):
    with_condition(repo, key, "warn")
    assert [warning["message"] for warning in repo("run", "--json", code=0).json["warnings"]] == ["Ran 0."]
    repo("run", "--strict", code=1)


def test_an_unmet_requirement_offers_more_than_a_run_that_would_do_nothing(repo):
    with_condition(repo, "require", "refuse")
    assert "`passgate run --restart`" in repo("run", "--json", code=3).reason["command"]


def test_an_optional_step_whose_requirement_is_unmet_offers_the_skip(repo):
    reason = repo.start("steps: [{id: a, run: 'true', optional: true, require: 1 > 2}]", "--json", code=3).reason
    repo.follow(reason["command"], code=0)
    assert repo.status()["state"] == "done"


@pytest.mark.parametrize("that", ["facts.absent > 0", "not facts.absent", "facts.values > 0", "facts.tests / 0"])
def test_a_condition_that_cannot_be_worked_out_is_no_pass(repo, that):
    flow = (FACTS % (f"expect: {that}", "")).replace("  - {id: fix, await: edit}\n", "")
    assert "cannot be worked out" in repo.start(flow, "--json", code=3).reason["message"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo oops; exit 7", "exited with code 7"),
        ("false; echo x > x", "exited with code 1"),
        ("true", "Its output 'x' is missing"),
        ("touch x", "Its output 'x' is empty"),
        ("mkdir x", "Its output 'x' is empty"),
        ("echo '[1]' > facts.json", "must hold one JSON object"),
        ("echo NaN > facts.json", "is not strict JSON"),
        ("head -c 1100000 /dev/zero > facts.json", "over the limit of 1 MiB"),
        ('rm -r "$PASSGATE_OUT"; sleep 0.3; exit 7', "exited with code 7"),
    ],
)
def test_a_failed_step_says_why(repo, command, message):
    flow = f'steps:\n- id: a\n  outputs: x\n  run: |\n    cd "$PASSGATE_OUT"\n    {command}\n- {{id: b, run: "true"}}'
    assert message in repo.start(flow, "--json", code=1).reason["message"]
    assert repo.states() == {"a": "failed", "b": "pending"}


def test_a_nul_in_a_command_fails_the_step(repo):
    assert "holds a NUL" in repo.start('steps: [{id: a, run: [echo, "a\\0b"]}]', code=1).out


@pytest.mark.parametrize(
    ("retries", "code", "outcomes"), [(1, 1, ["failed"] * 2), (5, 0, ["failed", "failed", "done"])]
)
def test_retries_are_bounded_and_on_the_record(repo, retries, code, outcomes):
    command = "echo >> ../tries; test $(wc -l < ../tries) = 3"
    repo.start(f"steps: [{{id: a, run: '{command}', retries: {retries}}}]", code=code)
    assert [receipt["outcome"] for receipt in repo.receipts("a")] == outcomes
    assert len({receipt["dir"] for receipt in repo.receipts("a")}) == len(outcomes)


def test_an_optional_step_is_skipped_with_a_reason_and_hides_nothing_before_it(repo):
    flow = "steps: [{id: a, run: 'test -e ../go'}, {id: b, run: 'false', optional: true}, {id: c, run: 'true'}]"
    repo.start(flow, code=1)
    repo("skip", "b", "--reason", " ", code=2)
    repo("skip", "b", "--reason", "no valgrind", code=0)
    repo("run", "--step", "c", code=3)
    repo.write("../go", "")
    assert repo("run", "--json", code=0).json["steps"][1]["summary"] == "no valgrind"


def test_when_follows_the_settings_until_the_run_finishes(repo):
    flow = """
        params: {heap: {type: bool}}
        steps:
          - {id: heap, run: "true", when: {that: params.heap, message: Not asked for.}}
          - {id: after, run: [echo, "{{ steps.heap.skipped }}"]}
          - {id: sign, await: note}
    """
    repo.start(flow, code=4)
    assert repo.status()["steps"][0]["summary"] == "Not asked for."
    repo("run", "--set", "heap=yes", code=4)
    assert repo("log", "--step", "after").out == "false\n"
    repo("run", "--set", "heap=no", code=4)
    repo.note("sign", "Fine.")
    repo.write("passgate.yaml", "heap: true\n")
    assert repo.states() == {"heap": "skipped", "after": "done", "sign": "done"}
    assert repo.taken() == ["after", "heap", "after", "after", "sign"]


@pytest.mark.parametrize(
    ("damage", "files"),
    [
        (lambda folder: (folder / "one").unlink(), ["one (missing)"]),
        (lambda folder: (folder / "extra").touch(), ["extra (added)"]),
        (shutil.rmtree, ["one (missing)", "output.log (missing)"]),
        (lambda folder: (folder / ".one.swp").touch(), []),
    ],
)
def test_damage_is_named(repo, damage, files):
    repo.start(PAUSED_CHAIN, code=4)
    damage(repo.evidence("one"))
    assert repo.status()["reasons"][0]["files"] == files


def test_a_step_that_writes_into_earlier_evidence_is_void(repo):
    flow = CHAIN.replace('cp "$PASSGATE_STEP_ONE', 'echo >> "$PASSGATE_STEP_ONE/one"; cp "$PASSGATE_STEP_ONE')
    assert "The evidence of 'one' changed while it ran" in repo.start(flow, code=3).out


def test_damage_is_made_again_in_a_copy_of_the_base_and_the_note_stays(repo):
    open_edit(repo)
    repo.write("main.txt", "candidate\n")
    repo("submit", "fix", code=0)
    (repo.evidence("build") / "app").unlink()
    repo("run", code=4)
    assert (repo.evidence("build") / "app").read_text() == "base\n"
    assert repo.read("main.txt") == "candidate\n"
    assert repo.taken() == ["build", "cause", "fix", "build", "check"]


def test_damage_in_a_finished_run_is_made_again_from_its_own_source(repo):
    repo.start(CHAIN, code=0)
    repo.write("main.txt", "later\n")
    shutil.rmtree(repo.evidence("one"))
    repo("run", code=0)
    assert (repo.evidence("one") / "one").read_text() == "base\n"
    repo("verify", code=3)


def test_a_finished_run_is_not_mended_from_other_inputs(repo):
    repo.write("../data", "old\n")
    repo.start(CHAIN.replace("main.txt", "../data").replace("outputs: [one]", "inputs: [../data]"), code=0)
    repo.write("../data", "new\n")
    shutil.rmtree(repo.evidence("one"))
    assert "put them back" in repo("run", "--json", code=3).reason["command"]
    repo("verify", code=3)
    repo.write("../data", "old\n")
    repo("run", code=0)
    repo("verify", code=0)


def test_a_damaged_note_is_asked_for_again(repo):
    open_edit(repo)
    (repo.evidence("cause") / "note.md").write_text("## Cause\nRewritten.\n")
    assert repo("run", "--json", code=4).reason["files"] == ["note.md (changed)"]
    repo.note("cause", CAUSE)
    assert repo.status()["next"] == "fix"


def test_damaging_a_rejection_buys_no_second_try(repo):
    with_condition(repo, "expect", "reopen")
    repo("run", code=4)
    shutil.rmtree(repo.evidence("test"))
    repo("run", code=4)
    assert repo.taken() == ["fix", "test"]


def test_a_run_keeps_its_flow(repo):
    repo.start(EDIT, code=4)
    repo.write("../flow.yaml", "# a comment changes nothing\n" + EDIT)
    repo("run", code=4)
    repo.write("../flow.yaml", CHAIN)
    assert "`passgate start ../flow.yaml`" in repo("run", "--json", code=3).reason["command"]
    repo.write("../flow.yaml", EDIT)
    frozen = repo.write(repo.run_folder / "flow.json", "{}")
    assert repo("run", "--json", code=3).reason["rule"] == "intact"
    frozen.unlink()
    repo("run", code=4)
    assert "cause" in frozen.read_text()
