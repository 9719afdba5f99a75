"""Wrong kernels. Each is given the right one, and then the arguments of its ATen operator."""

import math

import torch
from torch.nn import functional

aten = torch.ops.aten
_PRODUCTS = (aten.mm, aten.addmm, aten.bmm)
_ATTENTION = aten._scaled_dot_product_flash_attention_for_cpu


def replaces(*operators, backward=False):
    def mark(wrong):
        wrong.replaces, wrong.backward = operators, backward
        return wrong

    return mark


def _tail_zeroed(x, count, dim=-1):
    x = x.clone()
    x.narrow(dim, x.shape[dim] - count, count).zero_()
    return x


@replaces(*_PRODUCTS)
def product_drops_last_block(right, *args):
    return right(*args[:-2], _tail_zeroed(args[-2], 16), args[-1])


@replaces(*_PRODUCTS)
def product_repeats_a_row(right, *args):
    out = right(*args)
    out[..., -1, :] = out[..., -2, :]
    return out


@replaces(*_PRODUCTS)
def product_leaves_a_tile_unwritten(right, *args):
    out = right(*args)
    out[..., -2:, -16:] = 0
    return out


@replaces(aten.mm, aten.addmm)
def product_sums_in_its_own_type(right, *args):
    a, b = args[-2:]
    out = torch.zeros_like(right(*args)) + (args[0] if len(args) == 3 else 0)
    for at in range(len(b)):
        out = out + a[:, at, None] * b[at]
    return out


def _ten_bits(x):
    return ((x.contiguous().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)


@replaces(*_PRODUCTS)
def product_rounds_inputs_to_ten_bits(right, *args):
    return right(*args[:-2], *map(_ten_bits, args[-2:]))


@replaces(aten.addmm)
def product_adds_bias_twice(right, bias, a, b):
    return right(bias * 2, a, b)


@replaces(aten._softmax)
def softmax_keeps_the_maximum(right, x, dim, _):
    return x.exp() / x.exp().sum(dim, keepdim=True)


@replaces(aten._softmax)
def softmax_counts_padding(right, x, dim, half):
    return right(functional.pad(x, (0, 16 - x.shape[-1] % 16)), dim, half)[..., : x.shape[-1]].contiguous()


@replaces(aten._softmax)
def softmax_uses_base_two(right, x, dim, half):
    return right(x * math.log(2), dim, half)


@replaces(aten._softmax)
def softmax_has_a_rough_exp(right, x, dim, _):
    power = ((x.float() - x.float().amax(dim, keepdim=True)) / math.log(2)).clamp(min=-120)
    rough = power.floor().exp2() * (1 + power - power.floor())
    return (rough / rough.sum(dim, keepdim=True)).to(x.dtype)


@replaces(aten.native_layer_norm)
def norm_divides_by_n_less_one(right, x, shape, weight, bias, eps):
    return right(x, shape, weight * math.sqrt(1 - 1 / shape[0]), bias, eps)


@replaces(aten.native_layer_norm)
def norm_keeps_the_mean(right, x, shape, weight, bias, eps):
    _, mean, scale = right(x, shape, weight, bias, eps)
    return (x * scale * weight + bias).to(x.dtype), mean, scale


@replaces(aten.native_layer_norm)
def norm_ignores_its_eps(right, x, shape, weight, bias, _):
    return right(x, shape, weight, bias, 1e-3)


@replaces(aten.native_layer_norm)
def norm_uses_the_row_before(right, x, shape, weight, bias, eps):
    out, mean, scale = right(x, shape, weight, bias, eps)
    out[..., -1, :] = ((x - mean.roll(1, -2)) * scale.roll(1, -2) * weight + bias)[..., -1, :]
    return out, mean, scale


@replaces(aten.native_group_norm)
def norm_takes_half_the_groups(right, x, weight, bias, batch, channels, length, groups, eps):
    out = right(x, weight, bias, batch, channels, length, groups // 2, eps)[0]
    return out, *right(x, weight, bias, batch, channels, length, groups, eps)[1:]


@replaces(aten.rsqrt)
def rsqrt_lacks_its_newton_step(right, x):
    return (0x5F3759DF - (x.float().contiguous().view(torch.int32) >> 1)).view(torch.float32).to(x.dtype)


@replaces(aten.mean)
def mean_counts_padding(right, x, dims, *rest):
    count = math.prod(x.shape[dim] for dim in dims)
    return right(x, dims, *rest) * (count / (count + 128 - count % 128))


@replaces(aten.gelu)
def gelu_is_the_tanh_form(right, x, **_):
    return right(x, approximate="tanh")


@replaces(aten.gelu)
def gelu_is_the_sigmoid_form(right, x, **_):
    return (x.float() * (1.702 * x.float()).sigmoid()).to(x.dtype)


@replaces(aten.silu)
def silu_is_hard_swish(right, x):
    return functional.hardswish(x)


@replaces(aten.tanh)
def tanh_is_a_short_fraction(right, x):
    y = x.float().clamp(-3, 3)
    return (y * (27 + y * y) / (27 + 9 * y * y)).to(x.dtype)


@replaces(aten.cos)
def cos_reduces_with_a_short_pi(right, x):
    return right(x.remainder(2 * 3.140625))


@replaces(aten.relu, aten.relu_)
def relu_stops_at_six(right, x):
    return right(x).clamp(max=6)


@replaces(aten.add, aten.add_)
def add_skips_the_tail(right, a, b, **more):
    return right(a, _tail_zeroed(b, 1) if torch.is_tensor(b) and b.shape == a.shape else b, **more)


@replaces(aten.mul)
def mul_flushes_small_values(right, a, b):
    out = right(a, b)
    return out * (out.abs() >= 2**-6)


@replaces(aten.embedding)
def gather_wraps_its_index(right, table, indices, *rest):
    return right(table, indices % 256, *rest)


@replaces(aten.div)
def div_has_a_rough_reciprocal(right, a, b, **more):
    return right(a, b, **more) * (1 - 2**-12)


@replaces(aten.log)
def log_uses_base_two(right, x):
    return x.log2()


@replaces(aten.roll)
def roll_does_not_wrap(right, x, shifts, dims):
    return _tail_zeroed(right(x, shifts, dims), abs(shifts[0]), dims[0])


@replaces(aten.constant_pad_nd)
def pad_leaves_old_values(right, x, sizes, *_):
    return right(x, sizes, 0.25)


@replaces(aten.cat)
def cat_swaps_two_parts(right, parts, *rest):
    return right([parts[0], parts[2], parts[1], *parts[3:]], *rest)


@replaces(aten.index)
def index_wraps_at_seven_bits(right, x, indices):
    return right(x, [each % 128 for each in indices])


@replaces(aten.convolution)
def convolution_pads_with_the_edge(right, x, weight, bias, stride, padding, *rest):
    edges = [size for size in reversed(padding) for _ in range(2)]
    return right(functional.pad(x, edges, mode="replicate"), weight, bias, stride, [0] * len(padding), *rest)


@replaces(aten.convolution)
def convolution_drops_a_channel(right, x, *rest):
    return right(_tail_zeroed(x, 1, dim=1), *rest)


@replaces(aten.convolution)
def convolution_rounds_inputs_to_ten_bits(right, x, weight, *rest):
    return right(_ten_bits(x), _ten_bits(weight), *rest)


@replaces(aten.native_batch_norm)
def batch_norm_omits_the_root(right, x, weight, bias, mean, variance, *rest):
    return right(x, weight, bias, mean, variance**2, *rest)


@replaces(aten.max_pool2d_with_indices)
def pool_pads_on_one_side(right, x, window, stride, *_):
    return right(functional.pad(x, (0, 1, 0, 1), value=-math.inf), window, stride)


@replaces(_ATTENTION)
def attention_sees_the_next_token(right, q, k, v, *_, **more):
    mask = torch.full((q.shape[-2], k.shape[-2]), -math.inf, dtype=q.dtype).triu(2)
    return right(q, k, v, attn_mask=mask, scale=more.get("scale"))


@replaces(_ATTENTION)
def attention_ignores_its_mask(right, *args, **more):
    return right(*args, **more | {"attn_mask": None})


@replaces(_ATTENTION)
def attention_ignores_its_scale(right, *args, **more):
    return right(*args, **more | {"scale": None})


@replaces(aten.silu_backward, backward=True)
def silu_gradient_lacks_a_term(right, gradient, x):
    return gradient * x.sigmoid()


@replaces(aten.gelu_backward, backward=True)
def gelu_gradient_lacks_a_term(right, gradient, x, **_):
    return gradient * 0.5 * (1 + (x / math.sqrt(2)).erf())


@replaces(aten.gelu_backward, backward=True)
def gelu_gradient_is_of_the_tanh_form(right, gradient, x, **_):
    return right(gradient, x, approximate="tanh")


@replaces(aten.tanh_backward, backward=True)
def tanh_gradient_lacks_the_square(right, gradient, y):
    return gradient * (1 - y.abs())


@replaces(aten.threshold_backward, backward=True)
def relu_gradient_passes_at_zero(right, gradient, y, threshold):
    return gradient * (y >= threshold)


@replaces(aten._softmax_backward_data, backward=True)
def softmax_gradient_lacks_the_sum(right, gradient, y, *_):
    return gradient * y * (1 - y)


@replaces(aten.native_layer_norm_backward, backward=True)
def norm_gradient_takes_statistics_as_constant(right, gradient, x, shape, mean, scale, weight, *rest):
    return (gradient * weight * scale).to(x.dtype), *right(gradient, x, shape, mean, scale, weight, *rest)[1:]


@replaces(aten.embedding_dense_backward, backward=True)
def table_gradient_loses_repeated_tokens(right, gradient, indices, *rest):
    out = torch.zeros_like(right(gradient, indices, *rest))
    out[indices.flatten()] = gradient.flatten(0, -2)
    return out


@replaces(aten.roll, backward=True)
def roll_gradient_goes_forward(right, gradient, shifts, dims):
    return right(gradient, [-shift for shift in shifts], dims)


@replaces(aten.convolution_backward, backward=True)
def weight_gradient_drops_a_sample(right, gradient, *rest):
    return right(gradient, *rest)[0], *right(_tail_zeroed(gradient, 1, dim=0), *rest)[1:]


@replaces(aten.mm, backward=True)
def product_gradient_drops_last_block(right, a, b):
    return right(_tail_zeroed(a, 2), b)
