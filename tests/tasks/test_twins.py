FLOW = """
uses: [twins]
steps:
  - {id: fix, await: edit}
  - {id: twins, task: twins, with: {fix: fix}, optional: true, when: params.twins.pattern}
"""


def fixed(project, *settings):
    project.write("a.py", "def f(x):\n    return 1 / x\n")
    project.commit()
    project.write("b.py", "def g(y):\n    return 1 / y\nf(0)\n")  # part of the base, though git does not track it
    project.start(FLOW, *settings, code=4)
    project.write("a.py", "def f(x):\n    return x and 1 / x\n")
    project("submit", "fix")
    project("run", code=0)


def test_the_facts_name_what_the_fix_left_alone(project):
    fixed(project, "--set", "twins.pattern=1 / $X")
    facts = project.receipts("twins")[-1]["facts"]
    assert (facts["verdict"], facts["changed"]) == ("warning", 1)
    assert facts["reasons"] == ["The fix changed 1 place and left 2 alone."]
    assert facts["left_alone"] == [
        {"place": "b.py:2", "kind": "occurrence", "state": "left_alone", "code": "return 1 / y", "function": "g"},
        {"place": "b.py:3", "kind": "caller", "state": "left_alone", "code": "f(0)", "function": ""},
    ]


def test_a_broken_pattern_is_inconclusive(project):
    fixed(project, "--set", "twins.pattern=1 /")
    assert project.receipts("twins")[-1]["facts"]["verdict"] == "inconclusive"


def test_without_a_pattern_it_is_skipped(project):
    fixed(project)
    assert project.states()["twins"] == "skipped"
