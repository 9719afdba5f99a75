"""Dump MiniLM with msprobe: a golden run, healthy half-precision runs, and one run per planted fault.

Usage: PYTHON dump_minilm.py FOLDER, in a Python that has torch, transformers and mindstudio-probe.
FOLDER gets a dump root per run, and answers.json with the module that each fault was planted in.
"""

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import torch
from msprobe.pytorch import PrecisionDebugger
from transformers import AutoModel, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXT = "The compiler fused two kernels, and the answer changed."


def swapped_activation(module):
    return patch.object(module, "forward", lambda x: torch.nn.functional.silu(x))


def one_element(module):
    healthy = module.forward

    def forward(x):
        result = healthy(x)
        # msprobe does not see a write through numpy, as it does not see inside a kernel.
        result.numpy()[0, -1, -1] += 1
        return result

    return patch.object(module, "forward", forward)


def missing_scale(module):
    return patch.object(module, "scaling", 1.0)


def wrong_epsilon(module):
    return patch.object(module, "eps", 1e-1)


def overflow(module):
    def forward(x):
        # GELU as x * sigmoid(1.702 x), with an exponential that leaves fp16's range above x = 6.5.
        grown = torch.exp(x * 1.702)
        return x * (grown / (grown + 1))

    return patch.object(module, "forward", forward)


FAULTS = {
    swapped_activation: "encoder.layer.2.intermediate.intermediate_act_fn",
    one_element: "encoder.layer.1.output.dense",
    missing_scale: "encoder.layer.3.attention.self",
    wrong_epsilon: "encoder.layer.4.attention.output.LayerNorm",
    overflow: "encoder.layer.3.intermediate.intermediate_act_fn",
}


def main(folder):
    torch.set_num_threads(1)
    tokens = AutoTokenizer.from_pretrained(MODEL)(TEXT, return_tensors="pt")
    model = AutoModel.from_pretrained(MODEL, attn_implementation="eager").eval()
    weights = {name: value.clone() for name, value in model.state_dict().items()}
    runs = [
        ("golden", torch.float32, nullcontext()),
        ("healthy_fp16", torch.float16, nullcontext()),
        ("healthy_bf16", torch.bfloat16, nullcontext()),
        *((fault.__name__, torch.float16, fault(model.get_submodule(at))) for fault, at in FAULTS.items()),
    ]

    # msprobe allows one debugger per process, so each run is a step, moved to a root of its own afterwards.
    steps = folder / "steps"
    steps.mkdir(parents=True)
    debugger = PrecisionDebugger(task="tensor", level="mix", dump_path=str(steps))
    for step, (name, dtype, planted) in enumerate(runs):
        model.to(dtype).load_state_dict(weights)
        with planted, torch.no_grad():
            debugger.start(model=model)
            output = model(**tokens).last_hidden_state
            debugger.stop()
        debugger.step()
        if bool(output.isfinite().all()) == (name == "overflow"):
            sys.exit(f"{name}: only the planted overflow may, and must, leave the output non-finite")
        (folder / name).mkdir()
        (steps / f"step{step}").rename(folder / name / "step0")
    (folder / "answers.json").write_text(json.dumps({f.__name__: at for f, at in FAULTS.items()}, indent=2))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
