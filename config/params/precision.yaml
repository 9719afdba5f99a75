# How to run a kernel and its golden, and how closely they must agree.
python:
  default: python3
  locked: true
  help: The Python that has the kernel's dependencies.

precision.kernel:
  type: command
  required: true
  locked: true
  help: Runs the kernel once, and saves its checkpoints under $PASSGATE_DUMPS, which is also $TILE_FWK_OUTPUT_DIR.
precision.golden:
  type: command
  locked: true
  help: Saves golden_<checkpoint> files under $PASSGATE_GOLDENS. Leave it out if the kernel's command does that too.
precision.tolerances:
  type: map
  locked: true
  help: Limits on the error by dtype, or by a glob on checkpoints' names, such as 3_*=0.01.
precision.source:
  type: path
  help: The kernel's Python file, in which operations are counted. By default it is looked for in the source.
precision.function:
  help: The kernel's function, if another saves checkpoints of the same names.
precision.rounds:
  type: int
  default: 12
  min: 1
  incidental: true
  help: The most rounds of adding checkpoints.
precision.timeout:
  type: duration
  default: 30m
  incidental: true
  help: The limit for one run of the golden and the kernel together.
