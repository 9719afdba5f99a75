# How `compare` judges an operator in a dump.

# Against its replay, a simple operator may be off by `steps` of its type, a step being 2^-10 in float16 and 2^-7 in
# bfloat16. One correct rounding is 0.21 steps on average. The wide types get more, since their kernels approximate.
# One element may be off by `element` times as much.
replay:
  steps: 0.75
  float32: 1.0e-5
  float64: 1.0e-11
  element: 5

# With no replay, its output may be off by the tolerance of its dtype, plus `gain` times the error that it was handed.
# The tolerances of the dtypes are in passgate/analysis/compare/tolerance.py.
gain: 3

# An output this far from its golden is a cosine of 0.99. The formula lets no error grow past it, except by
# `capped_gain`, and a final output that is so far off does not pass.
# Gradients, and inputs that several undumped operators made, are less accurate: they have `wide_drift`.
drift: 0.14
wide_drift: 0.5
capped_gain: 1.5

# Accuracy is lost where a right operator multiplies its input's error by `jump`, to `lost` times its type's tolerance.
jump: 20
lost: 5

# If more than this share of the weights differ, the two sides are taken for different models.
other_weights: 0.2

# Parts of a module's path that a wrapper adds.
wrappers: [module, _orig_mod, _fsdp_wrapped_module, _checkpoint_wrapped_module]

# Arguments that say how or where a result is made, and not which.
incidental: [dtype, device, layout, memory_format, inplace, non_blocking, copy, requires_grad, _stacklevel, cudnn_enable]
# Arguments that hold weights and buffers.
stored: [weight, bias, running_mean, running_var]

# Max, Min, Mean and Norm show only part of an error, and are rounded themselves, so their limits are this much wider.
statistics: 4

# Integers and booleans made from inexact inputs, where the near-ties cannot be checked one by one:
# the share that may differ is `tie_gain` times the inputs' relative L2 error, up to `tie_share`.
tie_gain: 20
tie_share: 0.25

# Operators by name, in lower case and without the underscores around it.
operators:
  # An absolute error in the input is a relative one in the output.
  exponential: [exp, exp2, expm1, softmax, log_softmax, logsoftmax, sigmoid, sin, cos]
  # So it is for these, however large the input.
  periodic: [sin, cos, tan, polar]
  # The result may be far smaller than the terms, and keeps their absolute error.
  cancelling: [add, iadd, radd, sub, isub, rsub, mean, sum, cumsum, log, mse_loss, l1_loss, cross_entropy, nll_loss]
  # Their gradients jump where an input crosses a threshold, or passes another.
  kinked: [relu, relu6, leaky_relu, leakyrelu, prelu, rrelu, hardtanh, threshold, clamp, clip, abs, l1_loss, l1loss, max,
           min, amax, amin, maximum, minimum, topk, sort, median, max_pool1d, max_pool2d, max_pool3d, maxpool1d, maxpool2d,
           maxpool3d, adaptive_max_pool1d, adaptive_max_pool2d, adaptivemaxpool1d, adaptivemaxpool2d]
  # Their integer outputs are positions in their first input.
  ranking: [argmax, argmin, max, min, topk, sort, argsort]
  # Expected on one side only when the dtypes differ.
  casts: [to, float, half, bfloat16, double, type, type_as, contiguous, clone, detach, cpu, npu, npu_dtype_cast]
  # Their outputs are whatever the memory held.
  uninitialised: [empty, empty_like, empty_strided, new_empty]

advice:
  mismatch:
    - say: Run the operator alone on its saved inputs, on the device and on the CPU, and see which differs from the golden.
    - say: If the error is acceptable for the task, give that tensor a tolerance of its own. Start loose, then tighten.
  kernel:
    - say: The operator is wrong for its own inputs. Run its stand-alone test on the device and on the CPU.
  reduced:
    - say: A float32 product or convolution that is off by 1e-4 to 1e-3 may be using HF32 or TF32. Turn that off, or give it a tolerance.
  arguments:
    - say: Check the model's code and configuration. If the difference is meant, give that operator a tolerance.
  weights:
    - say: Check how the checkpoint is converted and loaded, for a name that was missed, a transpose or another order of heads.
  type:
    - say: Every kernel here is right. Compute this part in float32, and keep the buffers that it reads in float32.
  element:
    - say: Few elements are wrong. Look at the worst positions for a tile's edge, a tail block or an unaligned length.
  module:
    - say: No dumped call inside the module explains it. If more runs there than was dumped, use level mix and risk_level ALL.
  swapped:
    - say: The two sides call different operators here. Check the model's code, its configuration and any operator mapping.
  nonfinite:
    - say: Run passgate overflow on the side that holds NaN, Inf or saturated values, and fix that first.
  layout:
    - say: Keep one layout throughout, or convert back before the result is used.
  inputs:
    - say: Load the same saved inputs and weights on both sides, fix the seeds, and turn dropout off.
  statistics:
    - say: Dump both sides with task tensor. The fault may lie before the place where statistics first show it.
