import pytest

FLOW = """
steps:
  - {id: first, run: cp main.txt "$PASSGATE_OUT/seen"}
  - {id: probe, await: probe, optional: true}
  - {id: observe, with_probe: true, run: 'cp main.txt "$PASSGATE_OUT/seen"; ! grep -q broken main.txt'}
  - {id: cause, await: note}
  - {id: fix, await: edit}
  - {id: check, run: cp main.txt "$PASSGATE_OUT/seen"}
"""
LOOP = """
steps:
  - {id: probe, await: probe}
  - {id: observe, with_probe: true, run: 'echo "{\\"lines\\": $(wc -l < main.txt)}" > "$PASSGATE_OUT/facts.json"'}
  - {id: narrow, loop: {back_to: probe, until: steps.observe.lines == 3, at_most: 5}}
  - {id: fix, await: edit}
"""


@pytest.fixture
def probing(repo):
    assert repo("start", repo.write("flow.yaml", FLOW), "--json", code=4).json["next"] == "probe"
    return repo


def probe(repo, text, code=4):
    repo.write("main.txt", text)
    repo("submit", "probe", code=0)
    return repo("run", "--json", code=code).json


def explain(repo):
    repo("submit", "cause", repo.write("../cause.md", "It is slow."), code=0)


def test_a_probe_is_seen_by_its_steps_and_then_set_aside(probing):
    assert probe(probing, "timers\n")["next"] == "cause"
    assert (probing.evidence("observe") / "seen").read_text() == "timers\n"
    assert probing.read("main.txt") == "base\n"
    assert (
        probing.git(
            "show", probing.git("for-each-ref", "--format=%(refname)", "refs/passgate/*/probe-*").strip() + ":main.txt"
        )
        == "timers\n"
    )

    explain(probing)
    probing.write("other.txt", "fixed\n")
    probing("submit", "fix", code=0)
    probing("run", code=0)
    assert (probing.evidence("check") / "seen").read_text() == "base\n"
    assert len(probing.receipts("first")) == len(probing.receipts("observe")) == 1


def test_after_the_probe_the_source_is_shut_again(probing):
    probe(probing, "timers\n")
    probing.write("main.txt", "a fix\n")
    probing("run", code=3)
    probing("submit", "cause", probing.write("../cause.md", "It is slow."), code=3)


def test_a_probe_never_counts_as_a_fix(probing):
    probe(probing, "timers\n")
    explain(probing)
    probing.write("main.txt", "timers\n")
    assert "never counts as a fix" in probing("submit", "fix", code=3).out


def test_a_broken_probe_can_be_mended(probing):
    probe(probing, "broken\n", code=1)
    probing.write("main.txt", "fixed\n")
    assert probing("run", "--json", code=4).json["next"] == "probe"
    assert probe(probing, "fixed\n")["next"] == "cause"


def test_skipping_a_broken_probe_skips_its_steps_and_keeps_it_under_a_ref(probing):
    probe(probing, "broken\n", code=1)
    probing("skip", "probe", "--reason", "no use", code=0)
    assert (probing.states()["observe"], probing.read("main.txt")) == ("skipped", "base\n")
    assert probing.git("for-each-ref", "refs/passgate/*/reverted-*")


def test_a_probes_damaged_evidence_is_made_again_from_the_probe(probing):
    probe(probing, "timers\n")
    explain(probing)
    (probing.evidence("observe") / "seen").write_text("forged")
    assert probing("run", "--json", code=4).json["next"] == "fix"
    assert (probing.evidence("observe") / "seen").read_text() == "timers\n"


def test_in_a_loop_the_probe_stays_until_the_loop_ends(repo):
    repo("start", repo.write("flow.yaml", LOOP), code=4)
    assert probe(repo, "base\none\n")["next"] == "probe"
    assert repo.read("main.txt") == "base\none\n"
    assert probe(repo, "base\none\ntwo\n")["next"] == "fix"
    assert repo.read("main.txt") == "base\n"


def test_a_probe_needs_an_edit(repo):
    assert "Add one" in repo("start", repo.write("flow.yaml", "steps: [{id: p, await: probe}]"), code=2).err
