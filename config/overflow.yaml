# What `passgate overflow` knows of operators, and what it advises.
# Names are in lower case without underscores: `masked_fill_`, `__mul__` and LayerNorm are maskedfill, mul, layernorm.
families:
  # These write a value that the caller chose, so an infinity or a limit among their arguments is meant.
  fill: [maskedfill, fill, full, fulllike, newfull, where, setitem, indexfill, indexput, scatter, pad, tensor,
         newtensor, astensor, scalartensor, clamp, clampmin, clampmax, clip, threshold, hardtanh, filldiagonal]
  # These give whatever the memory held.
  uninitialised: [empty, emptylike, newempty, emptystrided, emptywithformat, resize]
  # These do not read the elements of their first argument.
  overwrite: [copy, fill, zero, setitem, uniform, emptylike, zeroslike, oneslike, fulllike, randlike, randnlike,
              newempty, newzeros, newones, newfull, newtensor, recv, irecv, broadcast, allgather,
              allgatherintotensor, allgatherbase, reducescatter, reducescattertensor, reducescatterbase, alltoall,
              alltoallsingle]
  # -inf is an ordinary input of these.
  takes_mask: [softmax, logsoftmax, logsumexp, scaleddotproductattention, multiheadattention, npufusionattention,
               maskedfill, where, triu, tril, max, amax, maximum, argmax, topk, sort]
  # These pass on some elements of an input and drop the rest.
  selects: [where, maskedfill, maskedselect, indexfill, filldiagonal, triu, tril]
  # These look for Inf or NaN, or take only a shape. Neither is a use of the value.
  tests: [isnan, isinf, isfinite, isneginf, isposinf, eq, ne]
  takes_shape: [emptylike, zeroslike, oneslike, fulllike, randlike, randnlike, newempty, newzeros, newones, newfull, size,
                dim, numel, stride]
  # These give -inf a weight of 0.
  zero_weight: [softmax, exp, logsumexp, logaddexp]
  # As with arithmetic and casts, each element of the result comes from the same element of each input.
  pointwise: [long, int, double, clone, contiguous, detach, exp, exp2, expm1, tanh, sigmoid, sin, cos, floor, ceil, round,
              sign, clamp, clampmin, clampmax, clip, minimum, maximum, lt, le, gt, ge]
  cast: [to, type, typeas, half, bfloat16, float, astype, cast, npudtypecast]
  matrix: [matmul, mm, bmm, addmm, baddbmm, linear, einsum, dot, mv, conv1d, conv2d, conv3d]
  add: [add, iadd, radd]
  subtract: [sub, isub, subtract]
  subtract_from: [rsub]
  multiply: [mul, imul, rmul, multiply]
  divide: [div, idiv, truediv, itruediv, divide, truedivide]
  reciprocal: [reciprocal, rtruediv, rdiv]
  negate: [neg, negative, abs]
  exponential: [exp, exp2, expm1, sinh, cosh, softmax]
  root: [sqrt, rsqrt]
  logarithm: [log, log2, log10, log1p]
  power: [pow, ipow, square]
  sum: [sum, mean, cumsum, prod, norm, vectornorm]
  variance: [var, std, layernorm, rmsnorm, groupnorm, batchnorm, batchnorm1d, batchnorm2d]

# Each entry applies if one of its words is the operator's family, or a fact about the finding.
advice:
  - when: [device]
    say: The CPU gets a sound result from the same inputs. Check the kernel's accumulator type, tiling and last
      block, and try the operator in fp32 or on another CANN release.
  - when: [masked]
    say: A mask reaches this operator. Look for a row that is masked throughout, or for -inf times 0; mask with the
      type's minimum, or leave one place in each row open.
  - when: [exponential]
    say: Subtract the row's maximum before exp, as a stable softmax does. In fp16, exp overflows above 11.09.
  - when: [root, variance]
    say: Add an epsilon under the root, and compute the variance in fp32. In fp16 an epsilon below 3e-8 rounds to 0.
  - when: [divide, reciprocal]
    say: Add an epsilon to the divisor, or clamp it away from 0.
  - when: [logarithm]
    say: Clamp the argument above 0, or use log_softmax in place of the log of a softmax.
  - when: [sum, matrix]
    say: Accumulate and keep the result in fp32, or scale the operands first. A long fp16 sum soon passes 65,504.
  - when: [cast]
    say: Scale or clamp the values before the cast, or cast to bf16, which has the range of fp32.
  - when: [narrow]
    say: Compute this part in fp32 between two casts, and cast back only once the values are in range.
  - when: [saturation]
    say: In saturation mode an overflow gives the type's limit and no Inf. Where the chip allows it, run again with
      INF_NAN_MODE_ENABLE=1.
  - when: [backward, parameters_grad]
    say: Lower the loss scale or clip the gradients. A dynamic loss scaler overflows on purpose now and then and
      skips that step, so dump a step that it kept.
  - when: [undumped_cast, arrived]
    say: 'Dump again with "risk_level": "ALL", since msprobe leaves out casts and views by default.'
  - when: [arrived]
    say: Check the data, the loaded weights and the optimiser's last update, and dump the step before this one.
  - when: [communication]
    say: The value may come from another rank. Dump every rank of this step.
  - when: [module]
    say: 'Dump this module again with "level": "mix" and "risk_level": "ALL" to see each call inside it.'
  - when: [unknown]
    say: Look in this operator's inputs for a divisor near 0, a negative number under a root or log, or a large
      exponent.
