"""Changes of form that a port makes, and that keep the result."""

import torch
from torch import nn
from torch.nn import functional


def data_parallel(model):
    return nn.DataParallel(model)


def compiled(model):
    torch.compiler.set_stance("force_eager")  # msprobe cannot look inside a compiled graph
    wrapper = torch.compile(model, backend="eager")
    type(wrapper).__bool__ = lambda _: True  # msprobe asks, and the wrapper's own answer is an error
    return wrapper


def _fuse(parent, names, name):
    """One Linear takes the place of several with the same input. The first of `names` must be called first."""
    parts = [getattr(parent, part) for part in names]
    sizes, results = [len(part.weight) for part in parts], []
    fused = nn.Linear(parts[0].in_features, sum(sizes), bias=False, device="meta")
    fused.weight = nn.Parameter(torch.cat([part.weight.data for part in parts]))
    if any(part.bias is not None for part in parts):
        biases = [part.weight.new_zeros(len(part.weight)) if part.bias is None else part.bias.data for part in parts]
        fused.bias = nn.Parameter(torch.cat(biases))
    parent.add_module(name, fused)

    def piece(at):
        def call(x):
            if not at:
                results[:] = fused(x).split(sizes, dim=-1)
            return results[at]

        return call

    for at, part in enumerate(names):
        delattr(parent, part)
        setattr(parent, part, piece(at))


def fused_qkv(model):
    for path, module in list(model.named_modules()):
        for names in (("q_proj", "k_proj", "v_proj"), ("query", "key", "value"), ("q", "k", "v")):
            if all(hasattr(module, name) for name in names) and not path.endswith(("encoder_attn", "EncDecAttention")):
                _fuse(module, names, "qkv_proj")


def fused_gate_up(model):
    for module in list(model.modules()):
        if hasattr(module, "gate_proj"):
            _fuse(module, ("gate_proj", "up_proj"), "gate_up_proj")


class FusedRMSNorm(nn.Module):
    """One call, which msprobe does not record."""

    def __init__(self, norm):
        super().__init__()
        self.weight, self.eps = norm.weight, norm.variance_epsilon

    def forward(self, x):
        return functional.rms_norm(x, self.weight.shape, self.weight, self.eps)


class PlainLayerNorm(nn.Module):
    """For a device that has no such kernel."""

    def __init__(self, norm):
        super().__init__()
        self.weight, self.bias, self.eps = norm.weight, norm.bias, norm.eps

    def forward(self, x):
        centred = x.float() - x.float().mean(-1, keepdim=True)
        scaled = centred / (centred.pow(2).mean(-1, keepdim=True) + self.eps).sqrt()
        return (scaled * self.weight + self.bias).to(x.dtype)


def _replace(model, fits, new):
    for path, module in list(model.named_modules()):
        if fits(module):
            model.set_submodule(path, new(module))


def fused_norms(model):
    _replace(model, lambda module: hasattr(module, "variance_epsilon"), FusedRMSNorm)


def unfused_norms(model):
    _replace(model, lambda module: isinstance(module, nn.LayerNorm), PlainLayerNorm)


def channels_last(model):
    model.to(memory_format=torch.channels_last)
