"""Random commands, edits, changes of settings and tamperings, done to a real run and to the model alike."""

import itertools
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tests.hardening.model import FLOW, OK, REFUSED, STEPS, WAITS, Model
from tests.support.project import Project

FILES = ("main", "side")
_FURTHEST = 60
"""More moves than it takes to get from anywhere to the end."""


class Player(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="passgate-model-"))
        self.project = Project(self.folder / "repo")
        self.model = Model(("a", None))
        self.new_texts = (f"{number:02}" for number in itertools.count())
        self.spoiled = []
        self.edit(*self.model.tree)
        self.project.commit()
        self.project.start(FLOW, code=self.model.run())
        self.run_folder = self.project.run_folder

    def teardown(self):
        shutil.rmtree(self.folder)

    def do(self, *words, note="## Cause\nIt is slow.\n"):
        """Give a command to both. Returns the first reason of a refusal."""
        model = self.model
        match words:
            case ["run"]:
                code = model.run()
            case ["run", "--restart"]:
                code = model.restart()
            case ["run", "--set", setting]:
                code = model.run(fuel=int(setting.removeprefix("fuel=")))
            case ["run", "--step", step]:
                code = model.run_step(step)
            case ["submit", step]:
                code = model.submit(step, good_note="slow" in note)
                words = (*words, self.project.write("../note.md", note)) if step == "cause" else words
            case ["skip", step, "--reason", _]:
                code = model.skip(step)
            case ["shelve" | "revert" as name]:
                code = getattr(model, name)()
            case ["gc" | "next" | "status"]:
                code = OK
            case _:
                raise AssertionError(f"the model knows no such command: {words}")
        result = self.project(*words, "--json", code=code)
        return result.reason if code == REFUSED else None

    def follow(self, way_on, choice):
        """Do what one of the ways on says. Returns the reason if that is refused in its turn."""
        ways = re.split(r"; (?:or )?", way_on)
        way = ways[choice % len(ways)]
        if way == "put it back":
            return self.configure(goal=self.model.locked_goal, size=self.model.settings["size"])
        if way.startswith("change the source"):
            self.edit(next(self.new_texts), None)
        if way.startswith("fix"):
            return self.do("submit", "cause")
        command = re.search(r"(?:^|`)passgate ([^`]+)", way)
        assert command, f"this is no way on: {way_on!r}"
        return self.do(*shlex.split(command[1]))

    def go_on(self, choice=0):
        """One move of a user who does only what `next` says."""
        told = self.project("next", "--json", code=0).json
        if told["state"] == "failed":
            refusal = self.do("run", "--set", "fuel=1")
        else:
            if told["state"] == "waiting" and told["next"] != "cause" and told["reasons"][0]["rule"] != "intact":
                self.edit(next(self.new_texts) + "long" * (choice % 2), None)
            refusal = self.follow(told["command"], choice)
        if refusal:
            self.follow(refusal["command"], choice)

    def command(self, words, choice, **options):
        if (refusal := self.do(*words, **options)) and choice is not None:
            self.agrees()
            again = self.follow(refusal["command"], choice)
            assert again != refusal, f"the way on leads to the same refusal: {refusal}"

    choices = st.none() | st.integers(0, 1)

    @initialize(moves=st.sampled_from([4, 3, 5, 2, 8, 1, 6, 9, 0]), choice=st.sampled_from([0, 0, 1]))
    def begin_somewhere(self, moves, choice):
        self.get_on(moves, choice)

    @rule(moves=st.integers(1, 3), choice=st.sampled_from([0, 0, 0, 1]))
    def get_on(self, moves, choice):
        for _ in range(moves):
            if self.model.state != "done":
                self.go_on(choice)

    @rule(words=st.sampled_from(["run", "shelve", "revert", "run --set fuel=0", "run --set fuel=2"]), choice=choices)
    def plain_command(self, words, choice):
        self.command(words.split(), choice)

    @rule(words=st.sampled_from(["gc", "run", "run --restart"]), choice=choices)
    def rare_command(self, words, choice):
        self.command(words.split(), choice)

    @rule(step=st.sampled_from(STEPS), choice=choices)
    def run_step(self, step, choice):
        self.command(["run", "--step", step], choice)
        self.project("verify", code=OK if self.model.verifies else REFUSED)

    @rule(step=st.sampled_from([*WAITS, "fix", "check"]), text=st.sampled_from(["It is slow.", ""]), choice=choices)
    def submit(self, step, text, choice):
        self.command(["submit", step], choice, note=f"## Cause\n{text}\n")

    @rule(step=st.sampled_from(["profile", "probe", "again", "check"]), choice=choices)
    def skip(self, step, choice):
        self.command(["skip", step, "--reason", "Why not."], choice)

    @rule(main=st.sampled_from(["a", "b", "", "00", "long"]), side=st.sampled_from([None, "x"]))
    def edit(self, main, side):
        self.model.tree = main, side
        for name, text in zip(FILES, self.model.tree, strict=True):
            (self.project.root / name).unlink(missing_ok=True) if text is None else self.project.write(name, text)

    @rule(choice=st.integers(0, 1))
    def edit_at_any_time_and_go_on(self, choice):
        """Chance alone seldom strings these together: an early change, its way on, and the edit's opening."""
        self.edit(next(self.new_texts), None)
        self.command(["run"], choice)
        for _ in range(4):
            self.agrees()
            if self.model.state == "done" or self.model.next.step == "fix":
                return
            self.go_on()

    @rule(size=st.sampled_from([1, 2]), goal=st.sampled_from([4, 4, 2]))
    def configure(self, size, goal):
        self.model.settings |= {"size": size, "goal": goal}
        self.project.write("passgate.yaml", f"size: {size}\ngoal: {goal}\n")

    @rule(which=st.integers(0, 20), how=st.sampled_from(["change", "delete", "add", "undo", "undo", "forge"]))
    def tamper(self, which, how):
        if how == "undo" and self.spoiled:
            evidence, file, content = self.spoiled.pop()
            file.unlink(missing_ok=True) if content is None else file.write_bytes(content)
            evidence.damaged = False
        elif how == "forge" and which % 2:
            journal = self.run_folder / "journal.jsonl"
            journal.write_bytes(journal.read_bytes() + journal.read_bytes().splitlines(keepends=True)[-1])
            self.model.forged = True
        elif how == "forge":
            self.project.write(self.run_folder / "steps" / f"{100 + which}-check" / "facts.json", '{"length": 9}')
        elif how != "undo":
            self._spoil(which, how)

    @rule(which=st.integers(0, 20), choice=choices)
    def damage_and_run(self, which, choice):
        self._spoil(which, "change")
        self.agrees()
        self.command(["run"], choice)

    def _spoil(self, which, how):
        sound = [key for key, evidence in self.model.evidence.items() if key[0] != "again" and not evidence.damaged]
        if sound:
            key = sound[which % len(sound)]
            folder = self._folder(*key)
            file = folder / "extra" if how == "add" else max(folder.iterdir())
            self.spoiled.append((self.model.evidence[key], file, None if how == "add" else file.read_bytes()))
            file.unlink() if how == "delete" else file.write_text("tampered")
            self.model.evidence[key].damaged = True

    def _folder(self, step, number):
        return self.run_folder / [each for each in self.project.receipts(step) if each["round"] == number][-1]["dir"]

    @rule(choice=st.integers(0, 1), really=st.sampled_from([False] * 5 + [True]))
    def the_ways_on_lead_to_the_end(self, choice, really):
        if really:
            for move in range(_FURTHEST):
                if self.model.state == "done":
                    return
                self.go_on(choice if move < 3 else 0)
            raise AssertionError("the ways on go round in a circle")

    @invariant()
    def agrees(self):
        model, project = self.model, self.project
        assert tuple(project.read(name) if (project.root / name).exists() else None for name in FILES) == model.tree
        status = project.status()
        states = {step["id"]: step["state"] for step in status["steps"]}
        assert states == model.states, (states, model.states)
        assert (status["state"], status["next"]) == (model.state, model.next and model.next.step), status["reasons"]
        if model.finished:  # it is dear, and before that `run_step` tries it
            project("verify", code=OK if model.verifies else REFUSED)
        for step in status["steps"]:
            if step["state"] == "done" and step["id"] not in (*WAITS, "again"):
                seen = Path(step["dir"], "seen").read_text().rpartition("\n")[2]
                assert seen == model.now(step["id"]).source[0], f"{step['id']} ran on another source"
        while model.kept:
            main = model.kept.pop()[0]
            refs = project.git("for-each-ref", "--format=%(refname)", "refs/passgate/*/*-*").split()
            assert any(project.git("show", f"{ref}:main") == main for ref in refs), "a change was lost"
