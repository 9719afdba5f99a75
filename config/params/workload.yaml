# How to run a compiler and read its Pass timings. A target gives most of these.
pass:
  locked: true
  help: The Pass, as the log names it. A survey takes the slowest.
python:
  default: python3
  locked: true
  help: The Python that has the compiler's dependencies. passgate never imports the compiler.
tools:
  type: list
  incidental: true
  help: Programs that the target's commands need. They are looked for before the first build.

workload.command:
  type: command
  required: true
  locked: true
  help: Runs the compiler once.
workload.script:
  type: path
  locked: true
  help: The operator script or input file that triggers the compilation.
workload.args:
  type: list
  locked: true
  help: Its arguments. They may use {{size}}.
workload.inputs:
  type: paths
  locked: true
  help: Other files and folders that the workload reads.
workload.size:
  type: int
  min: 1
  locked: true
  help: The size to measure at, for a workload that takes one.
workload.env:
  type: map
  locked: true
  help: Variables for the workload, templated. An empty one is removed.
workload.timeout:
  type: duration
  default: 300
  incidental: true
  help: The limit for one run. Reaching it after the compile has finished is no failure.
workload.stop_after_compile:
  type: bool
  locked: true
  help: Stop the workload once its queued functions are compiled. Leave it off if the script compiles several kernels.

timings.reader:
  default: pypto
  locked: true
  help: >-
    The format of the timings, one of pypto, llvm, mlir, clang, gcc, rustc, spirv-opt and regex. With no log, function
    times timings.function, and process times the whole workload.
timings.function:
  locked: true
  help: For the function reader, the function or class to time, native or Python. By default, the Pass's name.
timings.pattern:
  locked: true
  help: For the regex reader, a timing line, with the groups name and time, and perhaps unit, function and ops.
timings.unit:
  locked: true
  help: For the regex reader, the unit of a time that names none, one of ns, us, ms, s and min.
timings.ops_pattern:
  locked: true
  help: For the regex reader, a line that gives a size, with the group ops, and perhaps function.
timings.last_pass:
  locked: true
  help: The last Pass of every function, for a log that does not record its own end.
timings.runs:
  type: int
  default: 3
  min: 1
  max: 100
  incidental: true
  help: Runs of the baseline, to learn its noise. Fewer are made if they would take over a minute.

goal.ops:
  type: int
  default: 200000
  min: 1
  locked: true
  help: A Pass may take goal.seconds on a function of this many operations, and in proportion on others.
goal.seconds:
  type: duration
  default: 20
  locked: true
  help: See goal.ops.
goal.time:
  type: duration
  locked: true
  help: In place of those, the most that the Pass may take in one run of the workload.
goal.gain:
  type: float
  min: 0.001
  max: 0.9999
  locked: true
  help: In place of those, the share of the Pass's time to be saved. 80% is five times as fast.
