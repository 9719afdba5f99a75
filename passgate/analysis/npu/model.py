"""What the analysis of a profile returns. Times are in microseconds; shares are of compute time unless stated."""

from __future__ import annotations

from dataclasses import dataclass, field

from passgate.analysis.verdicts import Verdict


@dataclass(frozen=True)
class Operator:
    type: str
    count: int
    total_us: float
    share_pct: float
    hot: bool
    core: str
    busiest_pipe: str | None = None
    busiest_ratio: float | None = None


@dataclass(frozen=True)
class Share:
    name: str
    count: int
    total_us: float
    share_pct: float


@dataclass(frozen=True)
class Gap:
    us: float
    at_us: float
    after: str
    before: str


@dataclass(frozen=True)
class Gaps:
    count: int
    over_1ms: int
    largest: list[Gap]
    places: list[Share]
    """By the types on either side, as shares of idle time."""
    tenths_pct: list[float]
    """The share of idle time in each tenth of the span."""
    between_steps_us: float


@dataclass(frozen=True)
class Communication:
    count: int
    total_us: float
    busy_us: float
    exposed_us: float
    """With no computing at the same time."""
    exposed_pct: float
    """Of the span."""
    types: list[Share]


@dataclass(frozen=True)
class Host:
    """None stands for not recorded."""

    api_us: dict[str, float]
    """By level. Levels nest, so they do not add up."""
    calls: list[Share]
    """Shares of their own level."""
    sync_us: float | None
    allocation_us: float | None
    compile_us: float | None
    transfer_us: float | None
    device_transfer_us: float | None
    preparing_us: float | None


@dataclass(frozen=True)
class Cores:
    shares: list[Share]
    busy_pct: float
    """The share of the span in which something was computed."""
    cube_utilisation_pct: float | None
    narrow: list[Share]
    """Long tasks that ran on few cores."""


@dataclass(frozen=True)
class Kernel:
    """One launch, as msOpProf saw it."""

    name: str
    device: str
    task_duration_us: float
    blocks: int | None
    busiest_pipe: str | None
    busiest_ratio: float | None
    slowest_over_fastest_block: float | None
    core_us: dict[str, float]
    below_rated_frequency: bool


@dataclass(frozen=True)
class Pace:
    """One typical step of one device, or the whole recording if it marks no steps. Comparisons use this alone."""

    label: str
    rank: int | None
    steps: int
    step_us: float
    """From its first task to its last."""
    period_us: float | None
    """From the start of one step to the start of the next."""
    compute_us: float
    first_step_us: float | None
    """Set when the first step was so slow that it is left out."""
    type_us: dict[str, float]
    type_count: dict[str, float]


@dataclass(frozen=True)
class Device:
    label: str
    rank: int | None
    span_us: float
    compute_us: float
    communication_us: float
    idle_us: float


@dataclass(frozen=True)
class Change:
    name: str
    old_us: float
    new_us: float
    change_pct: float | None


@dataclass(frozen=True)
class Comparison:
    baseline: str
    verdict: Verdict
    reasons: list[str]
    max_slowdown_pct: float
    measures: list[Change] = field(default_factory=list)
    operators: list[Change] = field(default_factory=list)


@dataclass(frozen=True)
class NpuFinding:
    kind: str
    """A key of `advice` in config/npu.yaml."""
    text: str
    warns: bool


@dataclass(frozen=True)
class NpuProfile:
    """With several devices, the figures are those of `device`, whose step is the longest."""

    verdict: Verdict = "inconclusive"
    summary: str = ""
    reasons: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    findings: list[NpuFinding] = field(default_factory=list)
    kind: str = "npu"
    """`npu`, `host` for CPU timings, or `kernel` for msOpProf."""
    path: str = ""
    device: str = ""
    tasks: int = 0
    steps: int = 0
    types_from_names: bool = False
    ragged_lines: list[int] = field(default_factory=list)
    flaws: list[str] = field(default_factory=list)
    span_us: float | None = None
    busy_us: float | None = None
    compute_us: float | None = None
    compute_busy_us: float | None = None
    idle_us: float | None = None
    idle_pct: float | None = None
    conversion_pct: float | None = None
    cast_pct: float | None = None
    transpose_pct: float | None = None
    ai_cpu_pct: float | None = None
    operators: list[Operator] = field(default_factory=list)
    conversions: list[Share] = field(default_factory=list)
    ai_cpu: list[Share] = field(default_factory=list)
    gaps: Gaps | None = None
    communication: Communication | None = None
    host: Host | None = None
    cores: Cores | None = None
    fusion: list[Share] = field(default_factory=list)
    second_stream: list[Share] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)
    devices: list[Device] = field(default_factory=list)
    pace: Pace | None = None
    comparison: Comparison | None = None
