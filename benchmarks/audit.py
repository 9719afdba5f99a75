"""Time `passgate audit` beside onnx-tool, and measure its peak memory on a 4 GiB model with external data.

Usage: python benchmarks/audit.py --onnx-tool-python PYTHON --minilm MODEL.onnx [--rounds N]

PYTHON has onnx-tool; MODEL.onnx is all-MiniLM-L6-v2. The tools take turns, each as a whole process, and medians are
shown. The large model's weights are a sparse file, which takes no room on disk. Exits 1 if a target is missed.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

MEMORY_RATIO, LARGE_MB = 2, 300
LAYERS, WIDTH = 16, 8192
MINILM_INPUTS = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], (1, 128))

ONNX_TOOL = """
import json, sys, numpy, onnx_tool
inputs = {name: numpy.zeros(shape, numpy.int64) for name, shape in json.loads(sys.argv[2]).items()}
onnx_tool.model_profile(sys.argv[1], inputs or None)
"""

# Runs in a process of its own: a child's peak memory starts at its parent's, so this one must not import onnx.
MAKE_LARGE = """
import sys
from onnx import TensorProto, helper, save
layers, width = map(int, sys.argv[1:])
size = width * width * 4
nodes, weights = [], []
for layer in range(layers):
    weight = TensorProto(name=f"w{layer}", data_type=TensorProto.FLOAT, dims=[width, width])
    weight.data_location = TensorProto.EXTERNAL
    for key, value in dict(location="large.bin", offset=layer * size, length=size).items():
        weight.external_data.add(key=key, value=str(value))
    weights.append(weight)
    nodes.append(helper.make_node("MatMul", [f"x{layer}", weight.name], [f"x{layer + 1}"]))
first, last = (helper.make_tensor_value_info(f"x{end}", TensorProto.FLOAT, [1, width]) for end in (0, layers))
graph = helper.make_graph(nodes, "large", [first], [last], weights)
save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), "large.onnx")
with open("large.bin", "wb") as data:
    data.truncate(layers * size)
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def measure(command, output):
    start = time.monotonic()
    with output.open("w") as sink:
        child = subprocess.Popen(list(map(str, command)), stdout=sink, cwd=output.parent)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed:\n{output.read_text()[:3000]}")
    return Cost(time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def passgate(model, inputs, macs, folder, target="generic"):
    output = folder / "passgate.json"
    shapes = [f"--input-shape={name}:{','.join(map(str, shape))}" for name, shape in inputs.items()]
    cost = measure([sys.executable, "-m", "passgate", "audit", model, *shapes, "--target", target, "--json"], output)
    if (found := json.loads(output.read_text())["macs"]) != macs:
        sys.exit(f"passgate counts {found} MACs in {model.name}, not {macs}")
    return cost


def typical(runs):
    return Cost(*map(statistics.median, zip(*runs, strict=True)))


def cell(cost):
    return f"{cost.wall:.2f} s, {cost.megabytes:.0f} MB"


def in_turns(model, inputs, macs, folder, args):
    ours, theirs = [], []
    for _ in range(1 + args.rounds):
        ours.append(passgate(model, inputs, macs, folder))
        theirs.append(measure([args.onnx_tool_python, "-c", ONNX_TOOL, model, json.dumps(inputs)], folder / "tool.txt"))
    return typical(ours[1:]), typical(theirs[1:])


def large_model(folder, layers):
    """Every weight is read, a piece at a time, to find those that do not survive fp16."""
    subprocess.run([sys.executable, "-c", MAKE_LARGE, str(layers), str(WIDTH)], cwd=folder, check=True)
    return [passgate(folder / "large.onnx", {}, layers * WIDTH**2, folder, target) for target in ("generic", "ascend")]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--onnx-tool-python", required=True, type=lambda text: Path(text).absolute())
    parser.add_argument("--minilm", required=True, type=lambda text: Path(text).absolute())
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--layers", type=int, default=LAYERS, help="of the large model, 256 MiB each")
    parser.add_argument("--no-limits", action="store_true", help="exit 0 on a miss, as for a run too short to judge")
    args = parser.parse_args()
    light = Path(importlib.util.find_spec("onnx").origin).parent / "backend" / "test" / "data" / "light"
    with tempfile.TemporaryDirectory(prefix="audit-") as name:
        folder = Path(name)
        # Installers differ on whether they compile, so both tools get one new bytecode cache, and a run to fill it.
        os.environ.update(PYTHONPYCACHEPREFIX=str(folder / "bytecode"), PYTHONDONTWRITEBYTECODE="")
        resnet = in_turns(light / "light_resnet50.onnx", {}, 4_089_184_256, folder, args)
        minilm = in_turns(args.minilm, MINILM_INPUTS, 1_434_451_968, folder, args)
        large = Cost(*map(max, *large_model(folder, args.layers)))
    wall, cpu = minilm[0].wall / minilm[1].wall, minilm[0].cpu / minilm[1].cpu
    memory = max(ours.megabytes / theirs.megabytes for ours, theirs in (resnet, minilm))
    print(f"Whole processes in turns, both with compiled bytecode; medians of {args.rounds}.\n")
    print("| Model | passgate | onnx-tool |\n|---|---|---|")
    for label, (ours, theirs) in (("ResNet-50", resnet), ("MiniLM", minilm)):
        print(f"| {label} | {cell(ours)} | {cell(theirs)} |")
    print(f"| {args.layers / 4:g} GiB of external data, in a sparse file (one run) | {cell(large)} | not run |\n")
    print(f"MiniLM takes {wall:.2f} of onnx-tool's wall time and {cpu:.2f} of its CPU time; the limit is 1.")
    print(f"Memory is at most {memory:.2f} of onnx-tool's; the limit is {MEMORY_RATIO}, and {LARGE_MB} MB on the last.")
    return int(not args.no_limits and (max(wall, cpu) > 1 or memory > MEMORY_RATIO or large.megabytes >= LARGE_MB))


if __name__ == "__main__":
    sys.exit(main())
