# How a Pass's time grows with the workload. It is measured if the workload takes a size.
scale.enabled:
  type: bool
  default: true
  help: Measure growth, when scale.sizes or scale.target is set, or workload.size is 100 or more.
scale.sizes:
  type: ints
  min: 1
  locked: true
  help: Three or more values for {{size}}. The default is workload.size, and a third, a tenth and a thirtieth of it.
scale.runs:
  type: int
  default: 3
  min: 2
  max: 50
  help: Runs at each size.
scale.target:
  type: int
  min: 1
  max: 1000000000000000
  locked: true
  help: The size to project to, in ops if the log counts them. The default is then goal.ops.
scale.budget:
  type: duration
  default: 15m
  help: The limit for one real run at that size. The run is not made if it is expected to take longer.
scale.gate:
  type: bool
  help: Refuse to finish while the Pass misses, or may miss, its goal at that size.
scale.more_runs:
  type: int
  default: 4
  min: 0
  max: 50
  help: The most further runs at each of the largest sizes. They are made only while noise leaves a verdict in doubt.
scale.profile:
  type: bool
  default: true
  help: Profile at up to three of the sizes, to find the functions and lines that grow faster than the input.
