"""The facts that several of the timing tasks share."""

from __future__ import annotations

from passgate.analysis.timings.ranking import PassRow
from passgate.analysis.timings.sample import Average, Sample
from passgate.task import Fact

PROBLEMS = Fact.of(list[str], "Why the result cannot be trusted. If there is any, the other facts may be absent.")
HOLLOW = Fact.of(list[str], "Signs that the candidate did less work, or only moved it.")
PASS = Fact("text", "The name of the Pass.")

GOAL = Fact(
    "record",
    "The Pass's goal, and whether it is met.",
    fields={
        "kind": Fact("text", "How the goal was given.", values=["ops", "time", "gain"]),
        "met": Fact("bool", "Whether it is met; none without a target.", nullable=True),
        "first_gain": Fact("bool", "Present with no op count and no goal. The first proven gain then ends the run."),
        "missed_before": Fact("bool", "Present if only a further measurement of the same source would meet it."),
        "target_us": Fact("float", "The time allowed for one execution; none without an op count.", nullable=True),
        "seconds": Fact("float", "The time that the goal names."),
        "gain": Fact("float", "The gain that the goal names, as a fraction."),
        "ops": Fact("float", "The Pass's op count.", nullable=True),
        "size": Fact("int", "The workload's size, for which `met` holds. Present if the workload takes one."),
        "at_ops": Fact("int", "The op count at which `seconds` is allowed."),
    },
)

_RUN = {  # not a message
    "count": "How often the Pass was executed in a run.",
    "calls": "How often a timed function was called from outside itself.",
    "min_us": "Its quickest execution.",
    "max_us": "Its slowest execution.",
    "others_us": "The time of all other Passes.",
    "wall_us": "The wall time of the process.",
    "cpu_us": "The CPU time of the process.",
    "peak_bytes": "The peak memory of the process.",
    "steps": "The time of each step timer, by name.",
}
SAMPLE = Fact.of(
    Sample,
    "One run of the workload.",
    pass_us="The Pass's total time.",
    ops="The op count of all functions.",
    timer_us="What its timer cost. The other times are without it.",
    ran_to_limit="Whether the time limit ended the process.",
    resolution_us="The least time that the log can show.",
    pass_cpu_us="The Pass's own CPU time, where the reader knows it.",
    running_us="The CPU time of the workload's busiest thread, where the kernel says.",
    queued_us="For how long that thread waited for a core.",
    blocked_us="For how long it did neither.",
    **_RUN,
)
ROW = Fact.of(
    PassRow,
    "One Pass in the ranking.",
    name="Its name.",
    count="How often it was executed.",
    total_us="Its total time.",
    mean_us="The mean of its executions.",
    min_us="Its quickest execution.",
    max_us="Its slowest execution.",
    share_pct="Its share of all Passes' time.",
    ops="The mean op count of its functions.",
    target_us="The time allowed for one execution.",
    meets_target="Whether it meets its target.",
    worst_function="The function on which it stands worst against its target.",
    worst_us="Its time on that function.",
    worst_ops="That function's op count.",
    worst_target_us="The time allowed on that function.",
)
AVERAGE = Fact.of(
    Average, "The runs, averaged.", runs="How many.", total_us="The Pass's total time.", mean_us="Its mean.", **_RUN
)
