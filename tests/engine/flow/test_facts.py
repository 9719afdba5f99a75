"""An absent fact meets no condition, and a misspelt one is refused as the flow loads."""

import pytest

from passgate._util.resources import shipped
from passgate.engine.facts import Fact, disagreements
from passgate.engine.flow import expressions
from passgate.engine.flow.loader import built_in_flows, load_flow
from passgate.engine.flow.names import FactNames, Names
from passgate.engine.flow.registry import find_task
from passgate.errors import InputError

NAMES = {
    "facts": FactNames({"r": {"n": 0, "values": 3}, "t": [1, 2], "rows": [{"n": 1}], "name": "a", "nothing": None}),
    "params": Names({"env": {"A": "1"}}.__getitem__),
}
USES = [
    *("X", "not X", "X != 1", "X is none", "X is not none", "X is not false", "X is not string", "X is not defined"),
    *("X is undefined", "X | default(true)", "[X]", "{'a': X}", "X not in []", "1 not in [X]", "X is not sameas 1"),
    *("[X] | length", "true if X is not number else true", "X | items | list == []"),
]
ABSENT = [
    *("facts.x", "facts['x']", "facts.r.x", "facts.r.items", "facts.r['keys']", "facts.r.get('x')", "facts.t[2]"),
    *("facts.r.get('x', 1)", "facts.t.count", "facts.name.title", "facts.r.n.real", "facts.nothing.x", "facts.facts"),
    *(
        "(facts.r | attr('items'))",
        "(facts.rows | map(attribute='x') | list)",
        "(facts.rows | rejectattr('x', 'none'))",
    ),
]


@pytest.mark.parametrize("absent", ABSENT)
def test_no_use_of_an_absent_fact_can_be_worked_out(absent):
    for use in USES:
        with pytest.raises(expressions.ExpressionError, match="is absent"):
            expressions.evaluate(use.replace("X", absent), NAMES)


@pytest.mark.parametrize(
    "that",
    [
        *("facts.r.values == 3", "facts.r.items() | length == 2", "facts.r.get('n') == 0", "facts.nothing is none"),
        *("not facts.t | select('gt', 5)", "facts.t | select('gt', 1)", "not facts.rows | rejectattr('n')"),
        *("'x' not in facts.r", "facts.t or facts.x", "facts.name.upper() == 'A'", "facts.t[1:] == [2]"),
        *("params.env.get('B', 2) == 2", "params.env.B is not defined", "{'a': 1}.get('b', 2) == 2"),
        "facts.t | select('gt', 5) | max | default(0) == 0",
    ],
)
def test_what_is_there_still_counts(that):
    assert expressions.evaluate(that, NAMES)


def test_the_first_of_nothing_is_no_value():
    with pytest.raises(expressions.ExpressionError):
        expressions.evaluate("facts.t | select('gt', 5) | first is not none", NAMES)


def test_a_template_may_give_an_absent_fact_a_default_but_may_not_pass_it_on():
    assert expressions.expand(["{{ facts.x | default(1) }}", "-{{ facts.r.get('x', 2) }}"], NAMES) == [1, "-2"]
    for template in ("{{ [facts.x] }}", "-{{ [facts.x] }}", "{{ facts.r.items }}"):
        with pytest.raises(expressions.ExpressionError, match="is absent"):
            expressions.expand(template, NAMES)


def test_each_such_condition_of_a_step_is_unmet(repo):
    flow = """
    steps:
      - id: count
        run: echo '{"sizes":{"small":1},"times":[3,4]}' > "$PASSGATE_OUT/facts.json"
        expect:
          - {that: facts.digest is not none, message: m, otherwise: warn}
          - {that: facts.sound is not false, message: m, otherwise: warn}
          - {that: facts.sizes.keys, message: m, otherwise: warn}
          - {that: "facts.times | select('lt', 0)", message: m, otherwise: warn}
          - {that: facts.sizes.smal, message: m, otherwise: warn}
    """
    warnings = repo.start(flow, "--json", code=0).json["warnings"]
    assert len(warnings) == 5
    assert warnings[-1]["message"].endswith("'smal' is absent. Did you mean 'small'?")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("facts.verdict in ['faster', 'inconclusive']", "facts.verdict != 'slowr'", "'slowr'. Did you mean 'slower'?"),
        ("['faster', 'inconclusive']", "['faster', 'inconclusiv']", "Did you mean 'inconclusive'?"),
        ("steps.measure.verdict == 'inc", "steps.measure.verdit == 'inc", "no fact 'steps.measure.verdit'. Did you"),
        ("steps.measure.verdict == 'inconclusive'", "\"'slow' == steps.measure.verdict\"", "compared with 'slow'"),
        ("steps.measure.verdict == 'inconclusive'", "steps.measure.verdict is ne 'x'", "compared with 'x'"),
        ("not facts.goal.met or", "not facts.goal.target or", "Did you mean 'target_us'?"),
        ("that: facts.ran > 0", "that: facts.failed == 0", "'facts.failed' is of type list"),
        ("that: facts.ran > 0", "that: facts.ran.all > 0", "since 'facts.ran' is of type int"),
        ("{{ facts.filter }}", "{{ facts.filtre }}", "Did you mean 'filter'?"),
        ("steps.profile.names +", "[steps.profile.hotspots[0].shrt] +", "Did you mean 'short'?"),
        ("steps.profile.names +", "steps.profile.hotspots | map(attribute='shrt') | list +", "Did you mean 'short'?"),
        ("{{ facts.nothing_to_compare }}", "{% for p in facts.passes %}{{ p.nme }}{% endfor %}", "'name'?"),
        ("not note.repeated", "not note.repeat", "Did you mean 'repeated'?"),
        ("in steps.edit.sections", "in steps.edit.section", "Did you mean 'sections'?"),
        ("steps.iterate.rounds", "steps.iterate.round", "Did you mean 'rounds'?"),
        ("not steps.report.scale_objection", "not steps.report.objection", "Did you mean 'scale_objection'?"),
        ('"{{ params.profile.debug_stacks }}"', '"{{ steps.baseline.stacks }}"', "no fact 'steps.baseline.stacks'"),
        ("that: params.timers", "that: params.profile.debug_stacks != 'dwarv'", "Did you mean 'dwarf'?"),
    ],
)
def test_a_slip_in_a_copy_of_a_built_in_flow_is_refused_with_its_line(tmp_path, old, new, message):
    text = built_in_flows()["pass-perf"].read_text()
    (tmp_path / "mine.yaml").write_text(text.replace(old, new, 1))
    line = text[: text.index(old)].count("\n") + 1
    with pytest.raises(InputError) as caught:
        load_flow(tmp_path / "mine.yaml")
    assert str(caught.value).startswith(f"{tmp_path / 'mine.yaml'}:{line}: ")
    assert message in str(caught.value)


def test_both_sides_of_a_choice_in_until_are_checked(tmp_path):
    (tmp_path / "mine.yaml").write_text(built_in_flows()["pass-perf"].read_text().replace(").goal.met", ").goal.mett"))
    with pytest.raises(InputError, match=r"no fact 'steps\.measure\.goal\.mett'"):
        load_flow(tmp_path / "mine.yaml")


@pytest.mark.parametrize("name", sorted(path.stem for path in shipped("tasks").glob("[a-z]*.py")))
def test_every_built_in_task_declares_and_describes_its_facts(name):
    facts = find_task(name).FACTS
    assert facts
    assert [key for key, fact in facts.items() if not fact.help] == []


@pytest.mark.parametrize(
    ("facts", "problem"),
    [
        ({"verdict": "god"}, "'verdict' must be one of 'good', 'bad', and is 'god'."),
        ({"verdict": None}, "'verdict' must be one of 'good', 'bad', and is None."),
        ({"verdit": "good"}, "'verdit' is not declared. Did you mean 'verdict'?"),
        ({"rows": [{"n": 1}, {"n": True}]}, "'rows[1].n' must be of type int, and is True."),
        ({"rows": [{"z": 1}]}, "'rows[0].z' is not declared."),
        ({"rows": None}, None),
    ],
)
def test_facts_are_held_to_their_declaration(facts, problem):
    rows = Fact("list", nullable=True, items=Fact("record", fields={"n": Fact("int")}))
    assert next(disagreements({"verdict": Fact("text", values=["good", "bad"]), "rows": rows}, facts), None) == problem


def test_a_task_that_breaks_its_declaration_fails(repo, monkeypatch):
    monkeypatch.setattr(find_task("environment"), "run", lambda context: {"cores": "many"})
    assert "'cores' must be of type int" in repo.start("steps: [{id: a, task: environment}]", code=1).out
