"""Dumps the cases that a folder lacks, and runs `msprobe compare` on them. It runs in msprobe's Python.

Usage: python -m benchmarks.precision_cases.make FOLDER GLOB
"""

import contextlib
import csv
import gc
import hashlib
import json
import multiprocessing
import os
import shutil
import sys
import tempfile
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path

import torch
import transformers
from msprobe import msprobe
from msprobe.pytorch import PrecisionDebugger
from torch.nn import functional

from benchmarks.precision_cases import dev, held_out
from benchmarks.precision_cases.planting import ABOVE, WrongKernel, change_modules

LOSS_SCALE = 1024


def loss_of(output, subject):
    random = torch.Generator().manual_seed(0)
    if subject.output != "logits":
        return functional.mse_loss(output.float(), torch.randn(output.shape, generator=random))
    logits = output.float().flatten(0, -2)
    return functional.cross_entropy(logits, torch.randint(logits.shape[-1], logits.shape[:1], generator=random))


def dump(case, folder):
    """Writes `dump/`, and returns the model's output and the fault's effect."""
    options = {"scope": [], "list": [], "data_mode": ["all"]}
    config = {"task": "tensor", "dump_path": str(folder / "dump"), "level": "mix", "tensor": options}
    (folder / "config.json").write_text(json.dumps(config | ({"risk_level": "ALL"} if case.casts else {})))
    debugger = PrecisionDebugger(str(folder / "config.json"))  # before the model, which keeps functions that it calls
    dtype = torch.float32 if case.autocast else case.low_type
    model, inputs = case.subject.load(dtype=dtype, attn_implementation=case.attention[1])
    inputs = {name: x.to(dtype) if torch.is_tensor(x) and x.is_floating_point() else x for name, x in inputs.items()}
    outer = model
    for port in case.ports:
        outer = outer if (wrapper := port(outer)) is None else wrapper

    def run():
        torch.manual_seed(0)
        with torch.autocast("cpu", case.low_type) if case.autocast else contextlib.nullcontext():
            return getattr(outer(**inputs), case.subject.output)

    kernel, effect = contextlib.nullcontext(), None
    if case.fault and case.fault.kernel:
        kernel = WrongKernel(case.fault, model, case.low_type)
        effect = kernel.effect
    elif case.fault:
        effect = change_modules(case.fault, model, run, case.low_type)
    debugger.start(model=outer)
    with torch.set_grad_enabled(case.backward), kernel:
        output = run()
        if case.backward:
            scaler = torch.amp.GradScaler("cpu", LOSS_SCALE, enabled=case.low_type == torch.float16)
            scaler.scale(loss_of(output, case.subject)).backward()
    debugger.stop()
    if effect and not effect.times_rounding:
        raise ValueError("the fault changed nothing")
    gradients = [each.grad for each in model.parameters() if each.grad is not None]
    if not case.fault and not all(each.isfinite().all() for each in (output, *gradients)):
        raise ValueError("a healthy run must be finite")
    return output.detach().double(), effect, list(case.fault.modules(model)) if case.fault else []


def share_files(folder, pool):
    """Weights are saved again with every call of every case, so equal files become hard links."""
    pool.mkdir(exist_ok=True)
    for path in folder.rglob("*.pt"):
        if path.stat().st_size > 1 << 16:
            with path.open("rb") as file:
                shared = pool / hashlib.file_digest(file, "sha1").hexdigest()
            if shared.exists():
                path.unlink()
                os.link(shared, path)
            else:
                os.link(path, shared)


def make_golden(case, folder, pool):
    output = dump(case, folder)[0]
    share_files(folder / "dump", pool)
    torch.save(output, folder / "output.pt")


def make_actual(case, folder, pool, golden):
    output, effect, modules = dump(case, folder)
    share_files(folder / "dump", pool)
    right = torch.load(golden / "output.pt")
    error = ((output - right).norm() / right.norm()).nan_to_num(1e30, 1e30).item()
    answer = {"golden": f"../{golden.name}/dump", "output_error": error, "fault": None}
    if fault := case.fault:
        answer["fault"] = {
            "kind": fault.kind,
            "modules": [*modules, *fault.also],
            "operator": fault.operator,
            "backward": fault.backward,
            "above_rounding": effect.times_rounding > ABOVE,
            **asdict(effect),
        }
    (folder / "answer.json").write_text(json.dumps(answer, indent=1))


def ask_msprobe(folder, golden):
    """Its exit code is 0 whatever it finds, so its table is read."""
    target, bench = (next(side.glob("dump/step0/*/dump.json")) for side in (folder, golden))
    with tempfile.TemporaryDirectory() as out:
        sys.argv = ["msprobe", "compare", "-tp", str(target), "-gp", str(bench), "-o", out]
        msprobe.main()
        rows = list(csv.DictReader(next(Path(out).glob("*.csv")).read_text(encoding="utf-8-sig").splitlines(True)))
    flagged = [[row["NPU Name"], row["Result"], row["Err_message"]] for row in rows if row["Result"] != "pass"]
    (folder / "msprobe.json").write_text(json.dumps({"rows": len(rows), "flagged": flagged}, indent=0))


def once(made, function, *args):
    """Unless `made` is there, calls the function in a new process, since msprobe serves one model in each."""
    if made.exists():
        return True
    if function is not ask_msprobe:
        shutil.rmtree(made.parent, ignore_errors=True)
        made.parent.mkdir(parents=True)
    log, began = made.with_suffix(".log"), sum(os.times()[2:4])

    def logged():
        with log.open("w") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        function(*args)

    child = multiprocessing.get_context("fork").Process(target=logged)
    child.start()
    child.join()
    print(f"{made}: {sum(os.times()[2:4]) - began:.1f} s of CPU", file=sys.stderr)
    if made.exists():
        log.unlink()
    else:
        print(f"{log.read_text()[-1200:]}\nIt ended with {child.exitcode}. See {log}", file=sys.stderr)
    return made.exists()


def main(root, pattern, *steps):
    torch.set_num_threads(1)  # a pool of threads does not survive a fork
    transformers.logging.set_verbosity_error()
    gc.freeze()  # or each new process would copy the memory of all that is imported
    root, complete = Path(root).resolve(), True
    for part, cases in (("dev", dev.CASES), ("held-out", held_out.CASES)):
        for case in cases:
            name = f"{part}/{case.subject.name}/{case.name}"
            if not fnmatchcase(name, pattern):
                continue
            folder, pool = root / name, root / "shared-files"
            golden = folder.with_name(case.golden.name.replace("healthy", "golden"))
            complete &= (
                once(golden / "output.pt", make_golden, case.golden, golden, pool)
                and once(folder / "answer.json", make_actual, case, folder, pool, golden)
                and ("no-msprobe" in steps or once(folder / "msprobe.json", ask_msprobe, folder, golden))
            )
    return int(not complete)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
