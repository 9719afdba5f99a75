"""The gate rules of docs/explanation/concepts.md for one flow, with no files, no git and none of passgate's code.

A source is a pair: the texts of two one-line files, of which the second may be absent.
"""

import itertools
from dataclasses import dataclass

FLOW = """
params:
  size: {type: int, default: 1}
  fuel: {type: int, default: 1}
  goal: {type: int, default: 4, locked: true}
steps:
  - id: build
    run: echo "$PASSGATE_SIZE" | cat - main > "$PASSGATE_OUT/seen"
  - id: profile
    optional: true
    run: cp main "$PASSGATE_OUT/seen"; test "$PASSGATE_FUEL" -gt 0
  - {id: probe, await: probe, optional: true}
  - id: observe
    with_probe: true
    run: cp main "$PASSGATE_OUT/seen"
  - {id: cause, await: note, sections: [Cause]}
  - {id: fix, await: edit}
  - id: check
    run: cp main "$PASSGATE_OUT/seen"; echo "{\\"length\\":$(wc -c < main)}" > "$PASSGATE_OUT/facts.json"
    expect: {that: facts.length > 0, message: It is empty., otherwise: reopen}
  - id: again
    loop: {back_to: profile, until: steps.check.length >= params.goal, at_most: 3}
  - id: report
    run: cp main "$PASSGATE_OUT/seen"
"""
BODY = ("profile", "probe", "observe", "cause", "fix", "check", "again")
STEPS = ("build", *BODY, "report")
WAITS = ("probe", "cause", "fix")
READS = {"build": "size", "profile": "fuel", "again": "goal"}
MOST_ROUNDS = 3
OK, FAILED, USAGE, REFUSED, WAITING = range(5)


@dataclass
class Evidence:
    source: tuple
    setting: object
    built_on: object
    attempt: int
    sufficient: bool
    damaged: bool = False


@dataclass
class Place:
    """A step in a round."""

    step: str
    round: int
    closed: bool
    source: tuple
    gate_is_open: bool
    built_on: object
    evidence: Evidence | None
    state: str = "pending"

    @property
    def holds(self):
        return self.state in ("done", "skipped")


class Model:
    def __init__(self, tree):
        self.tree, self.settings = tree, {"size": 1, "fuel": 1, "goal": 4}
        self.shelf, self.probes, self.kept = [], set(), []
        self.attempts = itertools.count()
        self._begin()

    def _begin(self):
        self.base, self.round, self.evidence, self.skipped = self.tree, 1, {}, set()
        self.opened = self.locked_goal = None
        self.finished = self.forged = False

    # Where it stands

    def places(self):
        body = [(step, number) for number in range(1, self.round + 1) for step in BODY]
        places, source = [], self.base
        # A step is built on the very attempt before it; a person's work only on what that was made from.
        gate, attempt, recipe = first_gate = True, None, None
        for step, number in [("build", 1), *body, ("report", 1)]:
            if step == BODY[0]:
                gate, attempt, recipe = first_gate
            closed = self.finished or (step in BODY and number < self.round)
            evidence = self.evidence.get((step, number))
            probe = self.evidence.get(("probe", number)) if step == "observe" else None
            wanted = probe.source if probe else source
            place = Place(step, number, closed, wanted, gate, recipe if step in WAITS else attempt, evidence)
            places.append(place)
            if (step, number) in self.skipped or (step == "observe" and ("probe", number) in self.skipped):
                place.state, attempt, recipe = "skipped", (attempt,), (recipe,)
            elif evidence:
                place.state = self._judge(place)
                attempt, recipe = evidence.attempt, (evidence.source, evidence.setting, recipe)
                source = evidence.source if step == "fix" else source
            gate = gate and place.holds
            if step == "build":
                first_gate = gate, attempt, recipe
        self._reopen({place.step: place for place in places})
        return places

    def _judge(self, place):
        evidence = place.evidence
        if not place.closed:
            if not place.gate_is_open or evidence.built_on != place.built_on:
                return "stale"
            if evidence.setting != self.settings.get(READS.get(place.step)):
                return "stale"
            if place.step != "probe" and evidence.source != (self.tree if place.step == "fix" else place.source):
                return "stale"
        return "failed" if not evidence.sufficient else "stale" if evidence.damaged else "done"

    def _reopen(self, now):
        if now["fix"].state == "done" and now["check"].state == "failed":
            now["fix"].state = "stale"
        probe = now["probe"]
        unused = probe.state == "done" and not now["observe"].holds and not probe.closed
        if unused and probe.evidence.source != self.tree and not self._is_open(now["fix"]):
            probe.state = "stale"
            now["observe"].gate_is_open = False

    def now(self, step):
        return [place for place in self.places() if place.step == step][-1]

    def place(self, step):
        return next((place for place in self.places() if place.step == step and not place.holds), self.now(step))

    @property
    def next(self):
        return next((place for place in self.places() if not place.holds), None)

    def _is_open(self, fix):
        return not fix.closed and fix.state != "skipped" and (self.opened == self.round or fix.gate_is_open)

    @property
    def edit_is_open(self):
        return self._is_open(self.now("fix"))

    @property
    def holds_a_probe(self):
        probes = (place for place in self.places() if place.step == "probe" and place.state != "skipped")
        return any(place.evidence and place.evidence.source == self.tree for place in probes)

    @property
    def is_probing(self):
        unmet = [place for place in self.places() if not place.holds and place.step in ("probe", "observe")]
        return bool(unmet) and (self.holds_a_probe or (unmet[0] == self.next and not unmet[0].closed))

    @property
    def blocked(self):
        if self.forged or self.finished:
            return self.forged
        may_change = self.edit_is_open or self.is_probing or (self.holds_a_probe and self.opened != self.round)
        changed_early = self.tree != self.now("fix").source and not may_change
        return changed_early or self.locked_goal not in (None, self.settings["goal"])

    def is_shut(self, place):
        earlier = itertools.takewhile(lambda each: each != place, self.places())
        return self.blocked or not place.gate_is_open or any(each.closed and not each.holds for each in earlier)

    @property
    def state(self):
        if self.blocked or not (place := self.next):
            return "refused" if self.blocked else "done"
        return "waiting" if place.step in WAITS else "failed" if place.state == "failed" else "ready"

    @property
    def states(self):
        states = {place.step: place.state for place in self.places()}
        if self.state == "waiting" and self.next == self.now(self.next.step):
            states[self.next.step] = "waiting"
        return states

    @property
    def verifies(self):
        return self.state == "done" and self.tree == self.now("report").source

    # What commands do. Each returns its exit code.

    def _settle(self):
        if self.blocked:
            return
        if self.holds_a_probe and not self.is_probing and self.opened != self.round and not self.finished:
            self._go_back()
        if self.edit_is_open:
            if self.opened != self.round:
                self.opened, self.locked_goal = self.round, self.settings["goal"]
            for base, change in self.shelf:
                files = list(zip(self.tree, base, change, strict=True))
                if all(then == theirs or ours in (then, theirs) for ours, then, theirs in files):
                    self.tree = tuple(ours if then == theirs else theirs for ours, then, theirs in files)
            self.shelf = []
        self.finished = self.finished or self.state == "done"

    def _go_back(self):
        if self.tree != (base := self.now("fix").source):
            self.kept.append(self.tree)
            self.tree = base

    def _record(self, place, source, sufficient=True):
        setting = self.settings.get(READS.get(place.step))
        if place.closed and place.evidence:  # it is made again as it was
            setting, sufficient = place.evidence.setting, True
        evidence = Evidence(source, setting, place.built_on, next(self.attempts), sufficient)
        self.evidence[place.step, place.round] = evidence

    def _take(self, place):
        length = len(place.source[0])
        self._record(place, place.source, {"profile": self.settings["fuel"], "check": length}.get(place.step, 1) > 0)
        if place.step == "again" and length < self.settings["goal"] and self.round < MOST_ROUNDS:
            self.round += 1
        self._settle()

    def run(self, fuel=None):
        if fuel is not None and not self.forged:
            if self.finished:
                return USAGE
            self.settings["fuel"] = fuel
        self._settle()
        while (place := self.next) and place.step not in WAITS and not self.blocked:
            self._take(place)
            if self.state == "failed":
                break
        return {"done": OK, "failed": FAILED, "refused": REFUSED, "waiting": WAITING}[self.state]

    def run_step(self, step):
        self._settle()
        place = self.place(step)
        if self.is_shut(place) or (step == "check" and place.state == "failed"):
            return REFUSED
        if step in WAITS and not place.holds:
            return WAITING
        if not place.holds:
            self._take(place)
        place = self.place(step)
        if place.holds or (step == "again" and not place.evidence):
            return OK
        return {"check": WAITING, "profile": FAILED}[step] if place.state == "failed" else REFUSED

    def restart(self):
        if self.finished and not self.forged:
            return USAGE
        self._begin()
        return self.run()

    def submit(self, step, good_note=True):
        self._settle()
        place = self.place(step)
        if step not in WAITS or self.is_shut(place) or place.state == "skipped" or (place.closed and place.holds):
            return REFUSED
        if step == "cause" and not good_note:
            return REFUSED
        source = place.source if step == "cause" else place.evidence.source if place.closed else self.tree
        if (
            step != "cause"
            and not place.closed
            and (source == place.source or (step == "fix" and source in self.probes))
        ):
            return REFUSED
        self.probes |= {source} if step == "probe" else set()
        self._record(place, source)
        self._settle()
        return OK

    def skip(self, step):
        self._settle()
        place = self.place(step)
        if self.blocked or step not in ("profile", "probe", "again"):
            return REFUSED
        if place.closed or (place.holds and not (step == "probe" and self.is_probing)):
            return USAGE
        steps = [step]
        if step == "probe" and self.is_probing and not self.edit_is_open:
            self._go_back()
        if step == "again" and (unmet := [each for each in BODY[:-1] if not self.now(each).holds]):
            if (self.round == 1 and not self.edit_is_open) or self.tree != self.now("fix").source:
                return REFUSED
            steps = BODY[min(BODY.index(unmet[0]), BODY.index("fix")) :]
        for each in steps:
            self.skipped.add((each, self.round))
            self.evidence.pop((each, self.round), None)
        self._settle()
        return OK

    def shelve(self):
        self._settle()
        if self.edit_is_open:
            return REFUSED
        before, code = self.tree, self.revert()
        self.shelf += [(self.tree, before)] if before != self.tree else []
        return code

    def revert(self):
        self._settle()
        if self.finished or self.forged:
            return USAGE if self.finished else REFUSED
        self._go_back()
        return OK
