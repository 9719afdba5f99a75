# What a log's digest suggests. `switches` are environment variables; `replaces` names advice that would mislead.
# `paddle` takes an entry's place where the log is Paddle's.

sticky:
  do: After this error every CUDA call of the process fails, so only the first report counts. Retry in a new process.
synchronise:
  switches: [CUDA_LAUNCH_BLOCKING=1]
  do: &late >-
    CUDA reports errors late, so the call named may not be the cause. Run with these settings, which report each where
    it happens, and keep them when you check the fix.
  paddle:
    switches: [FLAGS_check_cuda_error=1, FLAGS_use_system_allocator=1, CUDA_LAUNCH_BLOCKING=1]
    do: *late
capture:
  replaces: [synchronise]
  do: Look for a copy to the host in the captured code, such as `if tensor:`, .item(), .numpy() or a print.
  paddle:
    switches: [FLAGS_check_cuda_error=0]
    do: >-
      Turn Paddle's usual check off: it synchronises, which itself causes error 906 during a capture. If the error
      stays, look for a copy to the host in the captured code, such as `if tensor:`, .item(), .numpy() or a print.
empty-grid:
  do: Return before the launch when a tensor has no elements. Do so in the backward kernel and every other entry point too.
leftover:
  do: >-
    A CUDA call whose result was ignored leaves its error for a later one. If a test fails only after others, find them
    with `passgate polluter`.
boundaries:
  do: Try an empty tensor, a 0-d tensor, a dimension of 1, an index at each end and a size past int32.
memcheck:
  do: Run the smallest reproduction under compute-sanitizer, which names the kernel and the address.
memory:
  do: See who holds the memory with nvidia-smi. Try a smaller batch, and see whether use grows with each step.
fork:
  do: >-
    CUDA is unusable after a fork, even to free a tensor. Try the DataLoader with num_workers=0, or start workers with
    spawn. If nothing forks, check the driver with nvidia-smi.
device:
  do: Compare nvidia-smi, CUDA_VISIBLE_DEVICES and the CUDA version with a machine where the command works.
architecture:
  do: Build again for this GPU's compute capability, with a toolkit that the driver supports.
cudnn:
  do: &repeat Have cuDNN choose the same algorithm each time, so that the fault repeats.
  paddle:
    switches: [FLAGS_cudnn_deterministic=1, FLAGS_cudnn_exhaustive_search=0]
    do: *repeat
nccl:
  switches: [NCCL_DEBUG=INFO]
  do: Read every rank's log. The rank that failed first is often not the one that reports an NCCL error.
nonfinite:
  replaces: [nan]
  do: >-
    Look at the inputs of the first operator with an Inf or a NaN; later ones may only pass it on. For a _grad operator,
    look at what its forward operator got, such as a zero under a root, in a logarithm or in a divisor.
numpy:
  replaces: [nan]
  switches: ["PYTHONWARNINGS=error::RuntimeWarning"]
  do: >-
    Look at the inputs and the type of the first operation that numpy names; later ones may only pass its result on.
    This switch stops there, with a stack. Where an overflow is intended, put it under numpy.errstate.
nan:
  do: >-
    The log shows a NaN. For a PyTorch model, `passgate capture` and then `passgate overflow` name the first operator
    that gives an Inf or a NaN.
  paddle:
    switches: [FLAGS_check_nan_inf=1]
    do: The log shows a NaN. This switch stops Paddle at the first operator that gives an Inf or a NaN.
crash:
  switches: [PYTHONFAULTHANDLER=1]
  do: >-
    The program was ended by a signal. With this switch a Python program prints its stack first; for native code, use a
    debugger or AddressSanitizer.
killed:
  do: Something outside ended the program, most often the kernel for lack of memory. See dmesg and the memory limit.
