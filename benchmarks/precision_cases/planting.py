"""Plants a fault, and measures it against the rounding of the right code, with torch alone."""

import contextlib
import copy
import math
from dataclasses import dataclass

import torch
from msprobe.core.common.runtime import Runtime
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

ABOVE = 4
"""A fault is above rounding if it moves a result by this many times what rounding does."""


@dataclass
class Effect:
    """At the call where the fault stands out most. Errors are relative L2."""

    error: float = 0.0
    rounding: float = 0.0
    times_rounding: float = 0.0

    def note(self, wrong, right, exact, dtype):
        """By the L2 norm and by the largest element. Rounding counts as no less than half a unit of the run's type."""
        for tensors in zip(*map(tree_leaves, (wrong, right, exact)), strict=True):
            if not (torch.is_tensor(tensors[0]) and tensors[0].is_floating_point() and tensors[0].numel()):
                continue
            a, b, c = (tensor.detach().double()[tensors[1].isfinite() | tensors[0].isfinite()] for tensor in tensors)
            moved, rounded = (a - b).nan_to_num(1e30, 1e30, 1e30), (b - c).nan_to_num(0, 0, 0)
            floor = torch.finfo(dtype).eps / 2
            for order in (2, math.inf):
                size = c.norm(order).item() or 1
                times = moved.norm(order).item() / max(rounded.norm(order).item(), floor * size)
                if times > self.times_rounding:
                    self.times_rounding = times
                    self.error, self.rounding = (x.norm().item() / (c.norm().item() or 1) for x in (moved, rounded))


def _copied(values, dtype=None):
    def one(x):
        return x.detach().to(dtype if dtype and x.is_floating_point() else x.dtype, copy=True)

    return tree_map_only(torch.Tensor, one, values)


@contextlib.contextmanager
def _unrecorded():
    running, Runtime.is_running = Runtime.is_running, False
    with torch.autocast("cpu", enabled=False):
        yield
    Runtime.is_running = running


class WrongKernel(TorchDispatchMode):
    """Swaps a kernel inside the fault's modules, or in the backward nodes that they made."""

    def __init__(self, fault, model, dtype):
        super().__init__()
        self.fault, self.dtype, self.effect = fault, dtype, Effect()
        self._inside, self._nodes = False, []
        for module in fault.modules(model).values():
            module.forward = self._watched(module.forward)

    def _watched(self, function):
        def forward(*args, **kwargs):
            first, self._inside = torch.autograd._get_sequence_nr(), True
            out = function(*args, **kwargs)
            self._nodes.append(range(first, torch.autograd._get_sequence_nr()))
            self._inside = False
            return out

        return forward

    def _applies(self):
        if not self.fault.backward:
            return self._inside
        node = torch._C._current_autograd_node()
        return node is not None and any(node._sequence_nr() in made for made in self._nodes)

    def __torch_dispatch__(self, right, types, args=(), kwargs=None):
        kwargs, (operators, wrong) = kwargs or {}, self.fault.kernel
        if right.overloadpacket not in operators or not self._applies():
            return right(*args, **kwargs)
        with _unrecorded():
            healthy = right(*_copied(args), **kwargs)
            wide = [torch.float64 if isinstance(arg, torch.dtype) else arg for arg in _copied(args, torch.float64)]
            exact = right(*wide, **_copied(kwargs, torch.float64))
            out = wrong(right, *args, **kwargs)
            self.effect.note(out, healthy, exact, self.dtype)
        return out


def _result(module, args, kwargs, backward):
    """Its output, or else its input's gradient for a fixed gradient of that output."""
    if not backward:
        return module(*args, **kwargs)
    with torch.enable_grad():
        out = module(args[0].requires_grad_(), *args[1:], **kwargs)
        handed = torch.randn(out.shape, generator=torch.Generator().manual_seed(0)).bfloat16()
        return torch.autograd.grad(out, args[0], handed.to(out.dtype))


def change_modules(fault, model, run, dtype):
    """Makes the change, and runs the model once to try each changed module beside its former self."""
    effect, hooks = Effect(), {}

    def measure(former):
        def hook(module, args, kwargs):
            hooks.pop(module).remove()
            wrong, right = (_result(each, *_copied((args, kwargs)), fault.backward) for each in (module, former))
            exact = _result(former.double(), *_copied((args, kwargs), torch.float64), fault.backward)
            effect.note(wrong, right, exact, dtype)

        return hook

    for module in fault.modules(model).values():
        hook = measure(copy.deepcopy(module))
        fault.change(module)
        hooks[module] = module.register_forward_pre_hook(hook, with_kwargs=True)
    with torch.no_grad():
        run()
    return effect
