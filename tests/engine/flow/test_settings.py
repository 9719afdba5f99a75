import pytest

from passgate.engine.definition import Param
from passgate.engine.flow.params import coerce
from tests.engine.flows import CAUSE, open_edit

READERS = """
name: readers
params:
  a: one
  work.size: {type: int, default: 1, min: 1}
  jobs: {type: int, default: 1, incidental: true}
  limit: {type: duration, default: 5m}
  data: {type: path}
steps:
  - {id: shell, run: 'printf %s "$PASSGATE_A"; : "$PASSGATE_JOBS"', timeout: "{{ params.limit }}"}
  - {id: argv, run: [echo, "{{ params.work.size }}"], needs: []}
  - {id: script, run: "env | grep -c _SIZE=", reads: [work.size], needs: []}
  - {id: file, run: 'ls "${PASSGATE_DATA:-.}"', needs: []}
  - {id: sign, await: note, needs: [shell, argv, script, file]}
"""


def stale(repo):
    return [step for step, state in repo.states().items() if state == "stale"]


@pytest.mark.parametrize(
    ("text", "readers"),
    [
        ("a: two", ["shell"]),
        ("work: {size: 2}", ["argv", "script"]),
        ("\ufeffwork.size: 2\r\n", ["argv", "script"]),
        ("flows: {readers: {a: two}, another: {b: 1}}", ["shell"]),
        ("jobs: 8\nlimit: 1h\na: one", []),
    ],
)
def test_a_changed_setting_stales_only_its_readers(repo, text, readers):
    repo.start(READERS, code=4)
    repo.write("passgate.yaml", text)
    assert stale(repo) == readers
    repo("run", code=4)
    assert repo.taken()[4:] == readers


def test_set_overrides_the_settings_file_which_overrides_the_target(repo):
    repo.write("target.yaml", "a: target\nwork.size: 2\n")
    repo.write("passgate.yaml", "target: target.yaml\na: file\n")
    repo.start(READERS, code=4)
    assert [repo("log", "--step", step).out for step in ("shell", "argv")] == ["file\n", "2\n"]
    repo("run", "--set", "a=$(touch owned); `x` '\"", code=4)
    assert repo("log", "--step", "shell").out == "$(touch owned); `x` '\"\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("work:\n  sise: 2", ":2: 'work.sise' is not a setting of the flow 'readers'. Did you mean 'work.size'?"),
        ("work.size: 0", ":1: 'work.size' must be at least 1, not 0."),
        ("work.size: 1\nwork: {size: 2}", ":2: 'work.size' is set twice. Remove one."),
        ("target: absent.yaml", ":1: the target 'absent.yaml' is neither built in nor a file."),
    ],
)
def test_a_wrong_settings_file_is_named_with_its_line(repo, text, message):
    repo.write("passgate.yaml", text)
    assert f"passgate.yaml{message}" in repo.start(READERS, code=2).err


def test_a_required_setting_cannot_be_dropped_later(repo):
    flow = READERS.replace("a: one", "a: {required: true}")
    assert "'a' is not set" in repo.start(flow, code=2).err
    settings = repo.write("passgate.yaml", "a: one")
    repo.start(flow, code=4)
    settings.unlink()
    repo.follow(repo("run", "--json", code=3).reason["command"], code=4)


@pytest.mark.parametrize("name", ["ignored/data.txt", "../outside.txt", "~/home.txt"])
def test_a_named_input_is_hashed_wherever_it_lies(repo, name, monkeypatch):
    monkeypatch.setenv("HOME", str(repo.root.parent))
    path = repo.write(name.replace("~", ".."), "old\n")
    repo.write("passgate.yaml", f"data: {name}")
    repo.start(READERS, code=4)
    path.write_text("new\n")
    assert stale(repo) == ["file"]


def test_an_input_folder_counts_all_but_litter(repo):
    repo.write("../data/a.py", "")
    repo.start(READERS, "--set", "data=../data", code=4)
    repo.write("../data/__pycache__/a.pyc", "")
    assert stale(repo) == []
    repo.write("../data/deep/b.py", "")
    assert stale(repo) == ["file"]


def test_a_missing_input_fails_and_one_that_moves_voids(repo):
    assert "does not exist" in repo.start("steps: [{id: a, run: echo >> ../data, inputs: ../data}]", code=1).out
    repo.write("../data", "")
    assert "Its inputs changed while it ran" in repo("run", code=3).out


def test_a_locked_setting_may_change_only_until_the_edit_opens(repo):
    open_edit(repo, "--set", "goal=2")
    repo.write("main.txt", "candidate\n")
    assert "was 2 when the edit opened, and is now 3" in repo("run", "--set", "goal=3", code=3).out
    repo("submit", "fix", code=3)
    repo("run", "--set", "goal=2", code=4)
    repo("run", "--restart", "--set", "goal=3", code=4)
    repo("run", "--set", "goal=4", code=4)


def test_the_file_that_a_locked_setting_names_is_locked_too(repo):
    open_edit(repo, "--set", "script=other.txt")
    repo.write("other.txt", "an easier workload\n")
    assert repo("submit", "fix", "--json", code=3).reason["files"] == ["other.txt"]


def test_a_setting_changed_under_an_open_edit_asks_for_the_note_again(repo):
    open_edit(repo)
    repo.write("main.txt", "candidate\n")
    assert repo("run", "--set", "size=2", "--json", code=4).json["next"] == "cause"
    assert (repo.evidence("build") / "app").read_text() == "base\n"
    repo.note("cause", CAUSE)
    repo("submit", "fix", code=0)


@pytest.mark.parametrize(
    ("kind", "typed", "value"),
    [
        ("int", "200,000", 200_000),
        ("float", "5%", 0.05),
        ("bool", "Off", False),
        ("duration", "1.5 min", 90),
        ("list", "a 'b c'", ["a", "b c"]),
        ("list", "[a, b]", ["a", "b"]),
        ("ints", "1,20", [1, 20]),
        ("map", "A=1 B=x=y", {"A": "1", "B": "x=y"}),
        ("text", "1.10", "1.10"),
    ],
)
def test_types(kind, typed, value):
    assert coerce(Param(kind), typed) == value


@pytest.mark.parametrize(
    ("kind", "typed"),
    [
        ("int", "1.5"),
        ("float", "0,5"),
        ("float", "nan"),
        ("duration", "0"),
        ("duration", "9" * 400),
        ("ints", "10,000"),
    ],
)
def test_an_ambiguous_or_impossible_value_is_refused(kind, typed):
    with pytest.raises(ValueError, match="must be"):
        coerce(Param(kind), typed)


def test_a_task_gets_the_default_of_a_setting_that_its_flow_is_too_old_to_declare(repo):
    repo("start", repo.write("flow.yaml", "steps: [{id: machine, task: environment}]"), code=0)
    assert repo.receipts("machine")[0]["facts"]["cores"] >= 1


def test_a_template_in_a_line_of_words_stays_one_word():
    assert coerce(Param("list"), "--ops {{ size }}") == ["--ops", "{{size}}"]


def test_a_locked_setting_that_was_set_is_put_back_by_the_printed_command(repo):
    repo.start("params: {size: {default: a b, locked: true}}\nsteps: [{id: fix, await: edit}]", code=4)
    way_on = repo("run", "--set", "size=c", "--json", code=3).reason["command"]
    repo.follow(way_on.split("`")[1], code=4)


@pytest.mark.parametrize(("typed", "value"), [('["echo", "a, b"]', ["echo", "a, b"]), ("[ -f a ]", "[ -f a ]")])
def test_a_command_may_be_set_to_a_list(repo, typed, value):
    repo.start("params: {go: {type: command}}\nsteps: [{id: fix, await: edit}]", "--set", f"go={typed}", code=4)
    assert repo("log", "--json").json["entries"][0]["overrides"] == {"go": value}
