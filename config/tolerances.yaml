# How `compare` judges an operator in a dump. Its output may be off by the tolerance of its dtype, plus `gain` times
# the error that it was handed. The tolerances of the dtypes are in passgate/analysis/compare/tolerance.py.
gain: 3

# An output this far from its golden is a cosine of 0.99: it warns even if no single operator added too much.
drift: 0.14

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
  # The result may be far smaller than the terms, and keeps their absolute error.
  cancelling: [add, iadd, radd, sub, isub, rsub, mean, sum, cumsum, log, mse_loss, l1_loss, cross_entropy, nll_loss]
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
