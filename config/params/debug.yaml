# The failing command, how to build what it runs, and how the fix is checked.
python:
  default: python3
  help: The Python whose packages are recorded; empty for none.
environment.golden:
  type: path
  help: The environment of a machine where the command passes, from `passgate environment -o FILE`.

debug.command:
  type: command
  required: true
  locked: true
  help: The smallest command that shows the failure.
debug.pattern:
  locked: true
  help: A regular expression. A run that prints a line which matches has failed, even if it exits 0.
debug.timeout:
  type: duration
  default: 5m
  locked: true
  help: A run of the command that takes longer has hung.
debug.env:
  type: map
  locked: true
  help: Variables for the command, the job and the test. The fix is verified under the same ones.
debug.switches:
  type: map
  help: Further variables for the observations alone, such as FLAGS_check_nan_inf=1.
debug.runs:
  type: int
  default: 5
  min: 2
  max: 1000
  help: How often the command is run to reproduce the failure.
debug.most_runs:
  type: int
  default: 30
  min: 2
  max: 1000
  help: If some of those runs pass, it is run up to this often, to learn its failure rate.
debug.confidence:
  type: float
  default: 0.99
  min: 0.9
  max: 0.9999
  locked: true
  help: How sure the passes after the fix must make us that they are no luck.
debug.rounds:
  type: int
  default: 12
  min: 1
  incidental: true
  help: The most rounds of observation.

debug.build:
  type: command
  help: Builds the source in place, incrementally. It runs before each step that runs the command.
debug.install:
  type: command
  incidental: true
  help: Runs after the build, and copies the built libraries to where they are loaded from.
debug.libraries:
  type: list
  locked: true
  help: Globs of the built libraries, from the root. A run that loads another copy of one is refused.

debug.job:
  type: command
  help: The full job, which must pass after the fix.
debug.job_timeout:
  type: duration
  default: 2h
  incidental: true
  help: The limit for the full job, and for a build.
debug.test:
  type: command
  help: Runs the regression test. It may be set once the test is written.
debug.test_files:
  type: list
  default: [test/, tests/, "test_*", "*_test.*", "*_tests.*", "*.test.*", conftest.py]
  help: Globs of the files that make up the test. They are laid over the base, to see it fail without the fix.

debug.report_to:
  help: A folder, from the root, for a second copy of the report.
debug.logs_to:
  help: A folder, from the root, for a second copy of the logs.
