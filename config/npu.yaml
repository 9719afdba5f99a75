# What `passgate profile` looks for. Crossing a mark gives a warning, never a failure.
marks:
  hot_pct: 20             # one operator type, of compute time
  idle_pct: 30            # of the span
  communication_pct: 30   # not overlapped by computing, of the span
  conversion_pct: 5       # TransData, of compute time
  cast_pct: 10            # Cast and Transpose together, of compute time
  ai_cpu_pct: 1           # of compute time
  host_call_pct: 10       # syncs, allocation, compiling or copies on the host, of the span
  cube_utilisation_pct: 50
  narrow_blocks: 4        # a task on this many cores or fewer is narrow,
  narrow_us: 100          # if it lasts this long
  narrow_pct: 5           # narrow tasks, of compute time
  imbalance: 1.15         # slowest over fastest core of a kernel, or device of a job
  pipe_ratio: 0.8         # a pipe this busy limits its kernel
  cold_step: 1.5          # the first step over the median of the others
  second_stream_us: 20    # shorter tasks gain less than an event between streams costs
  candidate_pct: 1        # fusion and second-stream candidates below this are not listed

# Each pattern is a run of neighbours on one stream; each item matches a whole type, in any letter case.
fusion:
  patterns:
    - ['Conv[23]D(V\d)?', '(BN|BatchNorm).*', '(BN|BatchNorm).*', '(Leaky)?Relu6?(V\d)?']
    - ['Conv[23]D(V\d)?', '(BN|BatchNorm).*', '(Leaky)?Relu6?(V\d)?']
    - ['Conv[23]D(V\d)?', '(BN|BatchNorm).*|(Leaky)?Relu6?(V\d)?']
    - ['BatchMatMul(V\d)?', 'Softmax(V\d)?', 'BatchMatMul(V\d)?']
    - ['(Batch)?MatMul(V\d)?', '(Bias)?Add', 'Relu|(Fast)?Gelu(V\d)?|Swish']
    - ['(Batch)?MatMul(V\d)?', '(Bias)?Add|Relu|(Fast)?Gelu(V\d)?|Swish']
    - ['Add', '(Layer|Rms)Norm(V\d)?']
    - ['TransData', 'TransData']
  elementwise: 'Adds?|Sub|Muls?|(Real)?Div|Neg|Abs|Exp|Log|R?sqrt|Square|Pows?|Cast|Relu|(Fast)?Gelu(V\d)?|Swish|Sigmoid|Tanh'

advice:
  hot:
    do: Record the hottest operator alone with `msprof op --kernel-name=NAME`, and work on its busiest pipe.
  idle:
    do: >-
      The device waits for the host. Look at the code between the operators where gaps gather: remove syncs such as
      .item() and .cpu(), load data ahead, and launch fewer, larger operators.
  communication:
    do: >-
      Overlap communication with computing, and compare the ranks: a collective also counts the wait for the slowest.
  conversion:
    do: Keep one layout throughout, and convert weights once, when they are loaded.
  cast:
    do: Keep neighbouring operators in one type and axis order, and cast weights once.
  ai_cpu:
    do: >-
      Give these operators a type that AI Core supports (often int32 for int64, float32 for float64), or replace them.
  sync:
    do: Sync less often. Keep values on the device and read them once per step.
  allocation:
    do: Use a memory pool, or reuse buffers from step to step.
  compile:
    do: Warm up before recording, and keep shapes fixed or use prebuilt operators.
  transfer:
    do: Copy less and in larger pieces, from pinned memory, on a stream of its own.
  cube:
    do: Check the tiling and shapes of the matrix operators, so that every core gets a whole share.
  narrow:
    do: Split these operators across more cores.
  imbalance:
    do: Tile the work so that every core gets the same amount, the tail included.
  ranks:
    do: Even out the work between the devices. The others wait for the slowest.
  pipe_memory:
    do: Moving data limits the kernel. Move larger aligned blocks, reuse them, and double-buffer.
  pipe_scalar:
    do: Scalar work limits the kernel. Lift index arithmetic and branches out of the inner loop.
  pipe_compute:
    do: Arithmetic limits the kernel. Do less of it, use a narrower type, or use more cores.
  pipe_waiting:
    do: The pipes wait for one another. Double-buffer, and remove barriers that guard nothing.
  frequency:
    do: Record again with a larger `--warm-up`.
  fusion:
    do: Try a fused operator or graph mode for the fusion candidates.
  second_stream:
    do: If the code confirms that a second-stream pair is independent, run its halves on two streams.
  warm_up:
    do: Run a few steps before recording, and record several.
  level:
    do: Record at Level1 (msprof's `--task-time=l1`) for types, cores and shapes.

# A profile of CPU timings gets only these.
host_advice:
  hot:
    do: Profile the hottest operator's code with perf, and read the result with `passgate hotspots`.
  idle:
    do: Time passes outside the timed operators. Look at the code between those where gaps gather.
  warm_up:
    do: Run a few steps before recording, and record several.
