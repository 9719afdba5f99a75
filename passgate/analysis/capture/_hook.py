"""Runs inside the user's Python, 3.8 or later, and does there what msprobe asks a script to do.

A step is one call of the model. Where that call's result has gradients, the step goes on through the loss and the
backward pass. What happens is appended to a file of events, from which passgate words its messages.
"""

# ruff: noqa: PTH118, PTH123
from __future__ import annotations

import atexit
import builtins
import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any, NoReturn

_FRAMEWORK = ("torch", "torch_npu", "msprobe")
_SEED = 1234


def begin(folder: str) -> None:
    """msprobe starts right after torch is imported, since it misses a function that was bound to a name before."""
    plain = builtins.__import__
    waiting = [True]

    def importing(name: str, *args: Any, **kwargs: Any) -> Any:
        module = plain(name, *args, **kwargs)
        if waiting and name.partition(".")[0] in _FRAMEWORK and _torch_is_whole():
            waiting.clear()
            if builtins.__import__ is importing:
                builtins.__import__ = plain
            _Recorder(folder)
        return module

    builtins.__import__ = importing


def _torch_is_whole() -> bool:
    def is_loading(name: str) -> bool:
        return bool(getattr(getattr(sys.modules.get(name), "__dict__", {}).get("__spec__"), "_initializing", False))

    if "torch" not in sys.modules or is_loading("torch"):
        return False
    return not any(is_loading(name) for name in list(sys.modules) if name.partition(".")[0] in _FRAMEWORK)


class _Recorder:
    def __init__(self, folder: str) -> None:
        import json

        self._folder = folder
        self._torch: Any = sys.modules["torch"]
        with open(os.path.join(folder, "plan.json")) as file:
            self._plan = json.load(file)
        self._tell("torch", sys.executable)
        self._model: Any = None
        self._roots: dict[int, Any] = {}
        self._step = -1
        self._called: set[int] = set()
        self._frame: FrameType | None = None
        self._recording = self._inside = False
        self._debugger = self._start_msprobe()
        self._seed()
        self._watch()
        atexit.register(self._stop)

    def _tell(self, event: str, detail: object = "") -> None:
        import json

        with open(os.path.join(self._folder, "events"), "a") as file:
            file.write(json.dumps([event, str(detail)]) + "\n")

    def _give_up(self, event: str, detail: object = "") -> NoReturn:
        self._tell(event, detail)
        raise SystemExit(1)

    def _start_msprobe(self) -> Any:
        try:
            kind = __import__("msprobe.pytorch").pytorch.PrecisionDebugger
        except ImportError as error:
            absent = error.name in ("msprobe", "msprobe.pytorch")
            self._give_up(*(("no-msprobe", sys.executable) if absent else ("msprobe-failed", repr(error))))
        try:
            debugger = kind(config_path=os.path.join(self._folder, "msprobe.json"))
        except Exception as error:
            self._give_up("msprobe-failed", error)
        kind.__init__ = lambda *_, **__: self._give_up("own-harness")
        _keep_saved_tensors()
        return debugger

    def _seed(self) -> None:
        """So that random inputs and weights are the same on both sides. A seed of the script's own comes later."""
        seed = _SEED + int(os.environ["RANK"] if os.environ.get("RANK", "").isdecimal() else 0)
        __import__("random").seed(seed)
        __import__("numpy").random.seed(seed)
        self._torch.manual_seed(seed)

    def _watch(self) -> None:
        torch = self._torch
        call, backward, shown = torch.nn.Module.__call__, torch.autograd.backward, torch.Tensor.__repr__

        def outermost_call(module: Any, *args: Any, **kwargs: Any) -> Any:
            if self._inside or not self._enter(module):
                return call(module, *args, **kwargs)
            # Calls inside the model go straight to torch, so that their stacks have no frames of ours.
            self._inside, torch.nn.Module.__call__ = True, call
            try:
                result = call(module, *args, **kwargs)
            finally:
                self._inside, torch.nn.Module.__call__ = False, outermost_call
            if module is self._model and not self._has_gradient(result):
                self._stop()
            return result

        def backward_pass(*args: Any, **kwargs: Any) -> Any:
            if self._inside:
                return backward(*args, **kwargs)
            self._inside = True  # checkpointing calls modules, and backward itself, again
            try:
                return backward(*args, **kwargs)
            finally:
                self._inside = False
                self._stop()

        torch.nn.Module.__call__, torch.autograd.backward = outermost_call, backward_pass
        torch.Tensor.__repr__ = self._unrecorded(shown)
        if hasattr(torch, "compile"):
            torch.compile = self._uncompiled

    def _unrecorded(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Printing a tensor calls operators, and other ones for other values."""

        def quiet(*args: Any, **kwargs: Any) -> Any:
            if not self._recording:
                return function(*args, **kwargs)
            self._debugger.stop()
            try:
                return function(*args, **kwargs)
            finally:
                self._debugger.start(self._model)

        return quiet

    def _uncompiled(self, model: Any = None, **_: Any) -> Any:
        """msprobe cannot see into a compiled graph."""
        if model is None:
            return self._uncompiled
        if isinstance(model, self._torch.nn.Module):
            self._tell("compiled")
            return model

        def function(*args: Any, **kwargs: Any) -> Any:  # libraries compile functions that are never called
            if self._recording or self._model is None:
                self._tell("compiled")
            return model(*args, **kwargs)

        return __import__("functools").wraps(model)(function)

    def _has_gradient(self, value: Any) -> bool:
        if isinstance(value, self._torch.Tensor):
            return bool(value.requires_grad)
        if isinstance(value, (list, tuple, dict)):
            return any(map(self._has_gradient, value.values() if isinstance(value, dict) else value))
        return hasattr(value, "__dataclass_fields__") and self._has_gradient(vars(value))

    def _enter(self, module: Any) -> bool:
        """Whether the module is of the model. Begins a step, unless this call belongs to the one before."""
        if type(module).__module__.startswith("torch.nn.utils.parametri"):  # it computes a weight, even while loading
            return False
        root = self._root_of(module)
        if self._model is None and root is not None and self._plan["model"] in (None, type(root).__name__):
            self._model = root
            self._tell("model", type(root).__name__)
        if root is None or root is not self._model:
            return False
        frame = self._forward_frame()
        if frame or self._frame:  # the script called `forward` itself, so only the parts' calls come here
            goes_on = frame is self._frame
        else:  # as an encoder is called before the whole model, in generating text
            goes_on = bool(self._called) and not self._called & {id(module), id(root)}
        if not goes_on:
            self._next_step()
        self._frame = frame
        self._called.add(id(module))
        return True

    def _forward_frame(self) -> FrameType | None:
        frame: FrameType | None = sys._getframe()
        while frame:
            code = frame.f_code
            if (
                code.co_name == "forward"
                and code.co_argcount
                and frame.f_locals.get(code.co_varnames[0]) is self._model
            ):
                break
            frame = frame.f_back
        return frame

    def _root_of(self, module: Any) -> Any:
        """The largest module that holds this one; None if it has no weights, as a loss or a transform has none."""
        known = self._roots.get(id(module))
        if known and known[0]() is module:
            return known[1]()
        if self._model is not None and not _has_weights(module) and all(module is not m for m in self._model.modules()):
            return None  # a script may make such a module anew in each step, and the search is slow
        import weakref

        modules = (each for each in gc.get_objects() if issubclass(type(each), self._torch.nn.Module))
        trees = (list(each.modules()) for each in modules if "_modules" in vars(each))
        tree = max((tree for tree in trees if any(part is module for part in tree)), key=len, default=[module])
        if not _has_weights(tree[0]):
            return None
        self._roots.update((id(part), (weakref.ref(part), weakref.ref(tree[0]))) for part in tree)
        self._tell("ran", type(tree[0]).__name__)
        return tree[0]

    def _next_step(self) -> None:
        self._stop()
        self._step += 1
        self._called.clear()
        if self._step <= max(self._plan["steps"]):
            self._tell("step", self._step)
        if self._step in self._plan["steps"]:
            try:
                self._debugger.set_init_step(self._step)
                self._debugger.start(self._model)
            except Exception as error:
                self._give_up("msprobe-failed", error)
            self._recording = True

    def _stop(self) -> None:
        if self._recording:
            self._recording = False
            self._debugger.stop()
            self._debugger.step()


def _keep_saved_tensors() -> None:
    """msprobe 26.2 frees the copy that it has saved. An fp8 tensor on a CPU is not copied, so the program would crash.

    A real copy is still freed, when the function that saves it returns.
    """
    processor = sys.modules.get("msprobe.core.dump.data_dump.data_processor.pytorch_processor")
    if handler := getattr(processor, "TensorHandler", None):
        handler.free_tensor = staticmethod(lambda *_: None)


def _has_weights(module: Any) -> bool:
    return next(module.parameters(), None) is not None
