"""Profiles made for the tests."""

import csv
import io
from decimal import Decimal

ORIGIN = Decimal("1750000000000000.125")


def task(kind, start, us, core="AI_CORE", step=1, **more):
    return {
        "Step Id": step,
        "Name": f"aclnn{kind}_{kind}",
        "Type": kind,
        "Accelerator Core": core,
        "Start Time(us)": f"{ORIGIN + Decimal(str(start))}\t",
        "Duration(us)": us,
        **{name.replace("_", " "): value for name, value in more.items()},
    }


def healthy(steps=3, us=100.5, pause=0, **more):
    """Ten operators of equal length in each step, 1 us apart."""
    return [
        task(f"Op{letter}", step * (10 * (us + 1) + pause) + at * (us + 1), us, **{"step": step, **more})
        for step in range(steps)
        for at, letter in enumerate("ABCDEFGHIJ")
    ]


def text(rows, delimiter=","):
    out = io.StringIO()
    names = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.DictWriter(out, names, restval="N/A", delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def write(folder, rows, name="kernel_details.csv"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(rows if isinstance(rows, str) else text(rows), encoding="utf-8")
    return folder / name


def kernel(folder, name="gather", us=50, cores=(40, 40), frequency=1800):
    head = "Op Name,Op Type,Task Duration(us),Block Dim,Current Freq,Rated Freq,"
    write(folder, f"{head}\n{name},vector,{us},{len(cores)},{frequency},1800,\n", "OpBasicInfo.csv")
    rows = "".join(f"{block},vector0,NA,{each},0.1,0.9,\n" for block, each in enumerate(cores))
    head = "block_id,sub_block_id,aic_time(us),aiv_time(us),aiv_vec_ratio,aiv_scalar_ratio,"
    write(folder, f"{head}\n{rows}", "PipeUtilization.csv")
    return folder


def kinds(result):
    return {finding.kind for finding in result.findings}
