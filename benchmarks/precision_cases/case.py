"""What a case is: a model, the way that it is run, and at most one fault."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase

import torch

TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


@dataclass(frozen=True)
class Subject:
    """A pretrained model and its inputs."""

    name: str
    load: Callable
    """Given `dtype` and `attn_implementation`, it returns the model and its inputs."""
    output: str = "logits"


@dataclass(frozen=True)
class Fault:
    name: str
    kind: str
    module: str
    """A glob on the paths of the modules that are wrong."""
    operator: str = ""
    """A pattern for the recorded call that is wrong. Empty where only the module can be named."""
    change: Callable | None = None
    """Changes each of those modules."""
    kernel: tuple[Callable, Callable] | None = None
    """An ATen operator, and what runs in its place for those modules. That is given the right one first."""
    backward: bool = False
    also: tuple[str, ...] = ()
    """Other modules in which this same fault first shows."""

    def modules(self, model):
        """A star stands for one part of the path."""
        depth = self.module.count(".")
        found = {
            path: module
            for path, module in model.named_modules()
            if fnmatchcase(path, self.module) and path.count(".") == depth
        }
        if not found:
            raise LookupError(f"no module is {self.module}")
        return found


@dataclass(frozen=True)
class Case:
    subject: Subject
    precision: str
    """One of TYPES, or `autocast-` and one."""
    fault: Fault | None = None
    ports: tuple[Callable, ...] = ()
    """Changes of form that keep the result. Each takes the model, and may return a wrapper of it."""
    backward: bool = False
    attention: tuple[str, str] = ("eager", "eager")
    """Of the golden, and of the actual run."""
    casts: bool = True
    """Whether casts and views are dumped, as `capture` has it. msprobe's default leaves them out."""

    @property
    def low_type(self):
        return TYPES[self.precision.removeprefix("autocast-")]

    @property
    def autocast(self):
        return self.precision.startswith("autocast-")

    @property
    def golden(self):
        return Case(self.subject, "fp32", backward=self.backward, attention=self.attention[:1] * 2, casts=self.casts)

    @property
    def name(self):
        golden, actual = self.attention
        words = [
            self.precision,
            "backward" * self.backward,
            f"{actual}-for-{golden}" if actual != golden else actual * (actual != "eager"),
            "no-casts" * (not self.casts),
            *(port.__name__.replace("_", "-") for port in self.ports),
            f"fault-{self.fault.name}" if self.fault else "healthy",
        ]
        return "-".join(filter(None, words))


SDPA, TO_SDPA, TO_EAGER = ("sdpa", "sdpa"), ("eager", "sdpa"), ("sdpa", "eager")


def setting(name, kind, module, operator="", also=(), **attributes):
    """A fault that gives a module other attributes."""

    def change(found):
        for key, value in attributes.items():
            getattr(found, key)  # a name that transformers has changed must not be set in silence
            setattr(found, key, value)

    return Fault(name, kind, module, operator, change, also=also)


def weight(name, module, operator, wrong, tensor="weight"):
    """A fault in the conversion of a checkpoint."""

    def change(found):
        stored = getattr(found, tensor)
        stored.data = wrong(stored.data.clone()).contiguous()

    return Fault(name, "weight", module, operator, change)


def forward(name, kind, module, operator, function, **more):
    """A fault that gives a module another `forward`."""
    return Fault(name, kind, module, operator, lambda found: setattr(found, "forward", function.__get__(found)), **more)


def kernel(wrong, module, operator):
    """A fault under msprobe's hooks: the recorded call is right, and its result is wrong."""
    name = wrong.__name__.replace("_", "-")
    kind = "gradient" if wrong.backward else "kernel"
    return Fault(name, kind, module, operator, kernel=(wrong.replaces, wrong), backward=wrong.backward)
