# How to build and test a compiler, and how to judge a change to it.
pass:
  required: true
  locked: true
  help: The Pass to optimise, as the log names it.
rounds:
  type: int
  default: 5
  min: 1
  max: 100
  help: The most rounds of profile, edit and measurement.
jobs:
  type: int
  min: 1
  incidental: true
  help: Parallel jobs for builds and tests. The default is the number of cores.

build.command:
  type: command
  required: true
  locked: true
  help: Builds $PASSGATE_BUILD_TYPE, incrementally in $PASSGATE_BUILD_DIR where the build system allows.
build.product:
  locked: true
  help: A glob for the one file that each build writes anew, such as a wheel. It becomes $PASSGATE_PRODUCT.
build.install:
  type: command
  locked: true
  help: Installs that build into $PASSGATE_INSTALL_DIR. Leave it out if build.command does so, or builds in a copy.
build.where:
  choices: [source, copy, fresh-copy]
  default: source
  locked: true
  help: Where builds and tests run. A copy of the source is $PASSGATE_BUILD_DIR itself, and a fresh one is made each time.
build.add_flags:
  type: bool
  locked: true
  help: For a build that ignores $PASSGATE_BUILD_TYPE, have the C and C++ compilers on PATH add that type's flags.
build.debug:
  type: bool
  default: true
  locked: true
  help: Whether the project has a Debug build. If not, the Release build serves for both.
build.trial:
  type: duration
  incidental: true
  help: How long `doctor` lets a trial of the build run. If that finishes, the workload is tried too.
build.binaries:
  type: list
  default: ["**"]
  locked: true
  help: Globs for the installed programs and libraries that the workload must load, and no other copy of.

tests.command:
  type: command
  required: true
  locked: true
  help: >-
    Builds and runs the tests in $PASSGATE_FILTER. It prints the text of gtest, pytest, lit, cargo, TAP or Automake, or
    writes JUnit XML in $PASSGATE_RESULTS.
tests.runner:
  choices: [gtest, pytest, lit, cargo, other]
  default: gtest
  locked: true
  help: >-
    What $PASSGATE_FILTER is written for. For pytest and lit it lists the Pass's test files. Except for gtest, it is
    empty where all tests are to run.
tests.pattern:
  locked: true
  help: For another runner's text, a test's line, with the groups name and passed, and perhaps failed, skipped and total.
tests.exit_code:
  type: bool
  locked: true
  help: Where the output names no tests, count tests.command as one test, which passes if it exits with 0.
tests.build_first:
  type: bool
  locked: true
  help: Before tests.command, build and install into a $PASSGATE_INSTALL_DIR of the tests' own.
tests.env:
  type: map
  locked: true
  help: Variables for the tests, templated. An empty one is removed.
tests.files:
  type: list
  default: [test/, tests/, unittests/]
  locked: true
  help: Globs for the tests' sources.
tests.filter:
  locked: true
  help: A filter for tests.runner, in place of the suites or files that passgate finds for the Pass.

output.files:
  type: list
  locked: true
  help: Globs that narrow what is compared of the workload's files under $PASSGATE_OUTPUT. The default is all of them.
output.ignore:
  type: list
  locked: true
  help: Globs for files under $PASSGATE_OUTPUT that are no part of the compiler's result.
output.patterns:
  type: list
  locked: true
  help: Regular expressions for text, such as time stamps, that is left out of the files' names and contents.
output.judge:
  type: command
  locked: true
  help: Exits with 0 if $PASSGATE_BASELINE_OUTPUT and $PASSGATE_CANDIDATE_OUTPUT are equivalent, and else with 1.
output.command:
  type: command
  locked: true
  help: Compiles further inputs into $PASSGATE_OUTPUT. All that it writes there must be the same from both builds.
output.unchecked:
  locked: true
  help: Why the workload has no output to compare. The run then goes on, and ends with a warning.

corpus.files:
  type: list
  help: Globs for other inputs that both builds must compile alike.
corpus.generate:
  type: command
  help: Prints an input for $PASSGATE_SEED.
corpus.command:
  type: command
  locked: true
  help: Compiles one of those inputs, which it gets as its script. The default is workload.command.
corpus.mutations:
  type: int
  default: 2000
  min: 0
  max: 1000000
  locked: true
  help: How many mutated and generated inputs, of those that the baseline accepts, are compared if time allows.
corpus.budget:
  type: duration
  default: 2m
  locked: true
  help: The time that the comparison on the corpus may take for one candidate.

profile.debug_size:
  type: int
  min: 1
  help: A smaller workload.size for the Debug and heap profiles.
profile.debug_stacks:
  choices: [fp, dwarf]
  default: fp
  help: How the Debug profile finds its stacks. The Release profile always uses DWARF.
timers:
  type: bool
  help: Before the analysis, wait for a probe that puts step timers into the Pass.
heap.enabled:
  type: bool
  help: Take a heap profile with valgrind's massif.

measure.metric:
  choices: [time, instructions]
  default: time
  locked: true
  help: What a gain is proven in. Instructions show smaller gains, but they prove less work, and not less time.
measure.confidence:
  type: float
  default: 0.99
  min: 0.8
  max: 0.9999
  locked: true
  help: The one-sided confidence with which a gain must be shown.
measure.min_gain:
  type: float
  default: 0.01
  min: 0
  max: 0.99
  locked: true
  help: The gain that must be exceeded.
measure.pairs:
  type: int
  min: 3
  max: 500
  incidental: true
  help: A fixed number of pairs of runs. By default the measurement ends when its result is clear.
measure.budget:
  type: duration
  default: 10m
  incidental: true
  help: The time that one measurement may take. Three pairs are run whatever it says.
measure.count:
  type: bool
  default: true
  incidental: true
  help: Count instructions, to show them beside a proven gain in time.
measure.count_budget:
  type: duration
  default: 15s
  incidental: true
  help: The time that this count may take. The workload's size is lowered to fit.

ordinary.scripts:
  type: paths
  locked: true
  help: Other scripts, in place of workload.script, on which an edit must not be slower.
ordinary.args:
  type: list
  locked: true
  help: Other arguments, in place of workload.args. Each item is one line of them, and is tried with each script.
ordinary.sizes:
  type: ints
  min: 1
  locked: true
  help: Other sizes, in place of workload.size. Each is tried with each of those.
ordinary.tolerance:
  type: float
  default: 0.05
  min: 0
  max: 100
  locked: true
  help: How much slower they may get. A loss of 1 ms in the Pass, or of 20 ms in the process, is always tolerated.
ordinary.budget:
  type: duration
  default: 3m
  locked: true
  help: The time that measuring all of them may take for one candidate. Each gets three pairs whatever it says.

bundle.max_workload_mb:
  type: float
  default: 20
  min: 0
  max: 1000
  help: How much of the workload's files that are not source is copied into the run, and so into its bundle.
report.copy_to:
  incidental: true
  help: A folder that gets a copy of the report, templated.
