"""Small flows that several test files share. Each reads `main.txt`."""

from contextlib import contextmanager

from tests.support.project import wait_for

CHAIN = """
steps:
  - id: one
    run: cp main.txt "$PASSGATE_OUT/one"
    outputs: [one]
  - id: two
    run: cp "$PASSGATE_STEP_ONE/one" "$PASSGATE_OUT/two"
    outputs: [two]
  - id: three
    run: cp "$PASSGATE_STEP_TWO/two" "$PASSGATE_OUT/three"
    outputs: [three]
"""
PAUSED_CHAIN = CHAIN + "  - {id: sign, await: note}\n"

EDIT = """
params:
  size: {type: int, default: 1}
  script: {type: path, locked: true}
  goal: {type: int, default: 1, locked: true}
steps:
  - id: build
    run: cp main.txt "$PASSGATE_OUT/app"; echo "$PASSGATE_SIZE" > "$PASSGATE_OUT/size"
    outputs: [app]
  - {id: cause, await: note, sections: [Cause]}
  - {id: fix, await: edit}
  - id: check
    run: grep -v wrong main.txt
    on_failure: reopen
  - {id: sign, await: note}
"""
CAUSE = "## Cause\nThe loop is quadratic.\n"

ROUNDS = """
params:
  goal: {type: int, default: 3}
  most: {type: int, default: 5}
  floor: {type: int, default: 1}
steps:
  - id: profile
    run: cp main.txt "$PASSGATE_OUT/seen"; echo "{\\"lines\\":$(wc -l < main.txt)}" > "$PASSGATE_OUT/facts.json"
    expect: facts.lines >= params.floor
  - {id: cause, await: note, sections: [Cause]}
  - {id: fix, await: edit}
  - id: measure
    run: echo "{\\"lines\\":$(wc -l < main.txt)}" > "$PASSGATE_OUT/facts.json"
    expect: {that: facts.lines > steps.profile.lines, message: No gain., otherwise: reopen}
  - id: again
    loop: {back_to: profile, until: steps.measure.lines >= params.goal, at_most: "{{ params.most }}"}
  - id: report
    run: [echo, "met: {{ steps.again.met }} in {{ steps.again.rounds }}"]
"""

HELD = """
steps:
  - id: one
    run: cp main.txt "$PASSGATE_OUT/one"
  - id: two
    run: |
      echo half > "$PASSGATE_OUT/two"
      if [ -e ../hold ]; then
        setsid sleep 120 &
        echo $$ $PPID $! > ../pids.tmp; mv ../pids.tmp ../pids
        sleep 120
      fi
      echo whole >> "$PASSGATE_OUT/two"
    outputs: [two]
  - id: three
    run: cp "$PASSGATE_STEP_TWO/two" "$PASSGATE_OUT/three"; env > "$PASSGATE_OUT/env"
"""


@contextmanager
def held(project, **options):
    """A run of HELD in the middle of step two: its process, and the ids of the shell, keeper and setsid child."""
    hold, pids = project.write("../hold", ""), project.root.parent / "pids"
    with project.spawn("start", project.write("../flow.yaml", HELD), **options) as process:
        try:
            wait_for(lambda: pids.exists() or process.poll() is not None)
            assert process.poll() is None, process.communicate()
            hold.unlink()
            yield process, list(map(int, pids.read_text().split()))
        finally:
            process.kill()


def open_edit(project, *args):
    project.start(EDIT, *args, code=4)
    project.note("cause", CAUSE)


def play_round(project, text, code):
    project.note("cause", CAUSE)
    project.write("main.txt", text)
    project("submit", "fix", code=0)
    return project("run", "--json", code=code)
