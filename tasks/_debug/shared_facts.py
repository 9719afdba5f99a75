"""The facts that several of the debug flow's tasks share."""

from __future__ import annotations

from passgate.analysis.debugging.hypotheses import Hypothesis
from passgate.analysis.failures.signature import Failure
from passgate.task import Fact

FAILURE = Fact.of(
    Failure | None,
    "How the command failed; none if it passed.",
    kind="The kind of failure.",
    detail="The exit code, signal or pattern.",
    text="The lines of the log that tell it from other failures.",
)
OF_BUILD = {
    "failure": FAILURE,
    "signature": Fact("text", "A short id of the failure.", nullable=True),
    "how": Fact("text", "The failure in words; else empty."),
    "libraries": Fact.of(dict[str, str], "The digest of each built library."),
    "loaded": Fact.of(list[str], "The built libraries that were loaded."),
    "stale": Fact.of(list[str], "The old copies that were loaded in their place."),
}
DIGESTED = {"log": Fact("text", "The name of the log."), "digest": Fact("text", "What the log says, in a sentence.")}
RUNS = Fact("int", "How often the command was run.")
CANNOT_START = Fact("bool", "Whether the program is missing, or not executable.")
SAME = Fact("bool", "Whether it failed as the reproduction did.")
HYPOTHESES = Fact.of(
    list[Hypothesis],
    "The hypotheses so far.",
    id="Its name, such as H1.",
    text="What it says.",
    state="open, confirmed or refuted.",
    reason="Why it was marked so.",
    logs="The logs that the mark cites.",
)
CONFIRMED = Fact.of(list[str], "The ids of the confirmed hypotheses.")


def size_of(what: str) -> Fact:
    counts = {"files": "Files changed.", "added": "Lines added.", "removed": "Lines removed."}  # not a message
    return Fact("record", f"The size of {what}.", fields={name: Fact("int", words) for name, words in counts.items()})
