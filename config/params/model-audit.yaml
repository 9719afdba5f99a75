# Which model to audit, for which chip, and what to do with it afterwards.
model:
  type: path
  required: true
  help: The ONNX file.
input_shapes:
  type: list
  help: Bindings for dimensions that are not fixed, such as x:1,3,224,224 or N=3.
soc:
  help: The chip, such as 310P3 or 910B1. The default is 910B4.
chips:
  type: path
  help: A file with chips of your own.
budget_mib:
  type: int
  min: 1
  help: The most memory that weights and activations may take, in MiB.

dry_run.enabled:
  type: bool
  help: Run the model on the CPU in true fp16, against fp32.
dry_run.inputs:
  type: path
  help: A tensor file, such as an .npz, with the inputs by name. Those that it lacks are seeded. It also gives the shapes that are open.
dry_run.seed:
  type: int
  default: 0
  min: 0
  help: The seed for made-up inputs.
dry_run.tolerance:
  type: float
  default: 0.02
  min: 0
  help: The relative L2 error that an output may have.
dry_run.search_time:
  type: duration
  default: 10m
  help: How long to search for the nodes to keep in fp32.
dry_run.headroom:
  type: float
  default: 4
  min: 1
  help: The search also keeps in fp32 the values that would overflow if they were this many times larger.
keep_dtype:
  type: path
  help: ATC's list of nodes to keep in fp32. The dry run follows it, and the conversion gets it as $PASSGATE_KEEP_DTYPE.

convert:
  type: command
  help: Your conversion, such as ATC. It runs only after the audit has passed, and should write under $PASSGATE_OUT.
