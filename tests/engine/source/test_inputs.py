FLOW = """
steps:
  - {id: read, run: "true", inputs: [data]}
  - {id: fix, await: edit}
"""


def start(repo, *ignored):
    repo.write("data/tracked.txt", "one")
    for name in ignored:
        repo.write(f"data/ignored/{name}", "one")
    repo("start", repo.write("flow.yaml", FLOW), code=4)


def test_editing_source_in_an_input_folder_leaves_the_earlier_step_fresh(repo):
    start(repo, "weights")
    repo.write("data/tracked.txt", "two")
    assert repo.states()["read"] == "done"
    repo.write("data/ignored/weights", "two")
    assert repo.states()["read"] == "stale"


def test_an_ignored_file_that_is_added_to_an_input_folder_is_seen(repo):
    start(repo)
    repo.write("data/ignored/new", "one")
    assert repo.states()["read"] == "stale"
