"""Wrong code for a module, as ports have had it."""

import torch
from torch.nn import functional


def transposed(weight):
    return weight.transpose(-1, -2)


def interleaved_heads(weight):
    """The order of rows in checkpoints whose rotary embedding pairs neighbours, for heads of 64."""
    return weight.view(-1, 2, 32, weight.shape[-1]).transpose(1, 2).reshape(weight.shape)


def eight_bits(weight):
    step = weight.float().abs().max() / 127
    return ((weight.float() / step).round() * step).to(weight.dtype)


def last_two_thirds_swapped(weight):
    q, k, v = weight.chunk(3)
    return torch.cat([q, v, k])


def tanh_gelu(self, x):
    return functional.gelu(x, approximate="tanh")


def plain_gelu(self, x):
    return functional.gelu(x)


def relu(self, x):
    return functional.relu(x)


def average_pool(self, x):
    return functional.avg_pool2d(x, self.kernel_size, self.stride, self.padding)


def angles_in_the_models_type(self, x, position_ids):
    angles = position_ids[..., None].to(x.dtype) * self.inv_freq.to(x.dtype)
    angles = torch.cat((angles, angles), dim=-1)
    return angles.cos() * self.attention_scaling, angles.sin() * self.attention_scaling


def frequencies_in_bf16(module):
    """As `model.to(torch.bfloat16)` leaves them."""
    module.inv_freq = module.inv_freq.bfloat16()


def variance_in_the_models_type(self, x):
    return self.weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.variance_epsilon))


def through_fp8(self, x):
    """As a cache of keys or values in eight bits does."""
    return functional.linear(x, self.weight, self.bias).to(torch.float8_e5m2).to(x.dtype)


def norm_adds_one_to_its_weight(self, x):
    return functional.rms_norm(x, self.weight.shape, 1 + self.weight, self.eps)


class _HandWrittenSilu(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return functional.silu(x)

    @staticmethod
    def backward(context, gradient):
        (x,) = context.saved_tensors
        return gradient * x.sigmoid() * (1 + x * x.sigmoid())  # right: 1 + x * (1 - sigmoid)


def silu_with_its_own_gradient(self, x):
    return _HandWrittenSilu.apply(x)


def norm_with_detached_variance(self, x):
    scale = torch.rsqrt(x.to(torch.float32).pow(2).mean(-1, keepdim=True) + self.variance_epsilon)
    return self.weight * (x * scale.detach()).to(x.dtype)
