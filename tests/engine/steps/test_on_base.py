FLOW = """
params: {tests: [tests/]}
steps:
  - {id: fix, await: edit}
  - id: without
    on_base: ["{{ params.tests }}"]
    run: grep -r '' main.txt tests | sort > "$PASSGATE_OUT/seen"
"""


def test_a_step_sees_the_base_with_the_named_files_of_the_candidate(repo):
    repo.write("tests/old", "old\n")
    repo.start(FLOW, code=4)
    repo.write("main.txt", "fixed\n")
    repo.write("tests/new", "new\n")
    (repo.root / "tests/old").unlink()
    repo("submit", "fix", code=0)
    repo("run", code=0)
    assert (repo.evidence("without") / "seen").read_text() == "main.txt:base\ntests/new:new\n"
    assert repo.receipts("without")[0]["settings"] == {"tests": ["tests/"]}
    assert repo.read("main.txt") == "fixed\n"
    repo("verify", code=0)
