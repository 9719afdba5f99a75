# How to run a model under each of triage's tools. A target gives the commands.
python:
  default: python3
  help: The Python that has the model's dependencies.
program:
  type: list
  help: The command that runs the model once. The target's commands wrap it.
inputs:
  type: paths
  help: Data and weights that the program reads and git does not hold.
until:
  choices: [sanitize, overflow, compare, profile]
  default: profile
  incidental: true
  help: The last stage to take. A merge check may stop at sanitize.
imported:
  type: list
  incidental: true
  help: Stages whose files are captured on another host and handed in, of environment, sanitize, overflow, golden, compare and profile. A stage with no command is one too.
timeout:
  type: duration
  default: 1h
  incidental: true
  help: The limit for each stage's command.

environment.golden:
  type: path
  help: The golden side's environment, from `passgate environment -o`. By default, the last run's is compared.

sanitize.command:
  type: command
  help: Runs the program under a memory checker, which prints its report.
sanitize.env:
  type: map
  help: Variables for it, templated.
sanitize.tool:
  choices: [asan, valgrind]
  default: asan
  help: The host target's checker. For asan, the program must be built with -fsanitize=address.
sanitize.kernel:
  help: Check only the kernels whose names hold this.
sanitize.accept:
  type: list
  help: Gaps in the check, such as program-exit, that are only warnings.
sanitize.not_needed:
  help: Why there is nothing to check, as for a model with no native code of its own. The stage is left out, and the report gives this reason.

capture.enabled:
  type: bool
  default: false
  help: Record the dumps of both sides as `passgate capture` does, so that a PyTorch program needs no code for it.
capture.model:
  help: The model's class. By default, the first that runs and has weights.
capture.step:
  type: int
  default: 0
  min: 0
  help: Which call of the model to record.
capture.config:
  type: path
  help: msprobe's own settings, as to dump only some modules.

overflow.command:
  type: command
  help: Runs the program. Without capture.enabled, it writes an msprobe dump into $PASSGATE_DUMP, as $PASSGATE_MSPROBE_CONFIG asks.
overflow.env:
  type: map
  help: Variables for it, templated.
overflow.replay:
  type: list
  help: A command that replays an operator which passgate has no replay for.
overflow.accept:
  type: list
  help: Globs for operators whose overflow is harmless, and only a warning.

golden.command:
  type: command
  help: Runs the reference, which writes its dump likewise.
golden.env:
  type: map
  help: Variables for it, templated.
golden.path:
  type: path
  help: In place of golden.command, a dump that exists already.

compare.command:
  type: command
  help: Makes the dump to compare. By default, the overflow stage's is.
compare.env:
  type: map
  help: Variables for it, templated.
compare.tolerances:
  type: map
  help: Tolerances by dtype or by a glob on names, as in --set 'compare.tolerances=*softmax*=0.01'.
compare.final:
  help: The final output, which must be among those compared.
compare.map:
  type: map
  help: Names on the golden side and their partners, as in --set 'compare.map=h.*.attn=layers.*.self_attn'.
compare.operators:
  type: path
  help: A Python file of further operators to replay.

profile.command:
  type: command
  help: Runs the program under a profiler, which writes into $PASSGATE_PROFILE.
profile.env:
  type: map
  help: Variables for it, templated.
profile.baseline:
  type: path
  help: An earlier snapshot or profile, against which a slow-down fails the stage.
profile.max_slowdown:
  type: float
  default: 0.05
  min: 0
  help: The slow-down that is allowed, as a fraction; 0.05 is 5%.
