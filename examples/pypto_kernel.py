"""A PyPTO kernel of adjustable size, for timing the compiler's Passes on a machine with no NPU.

Needs pypto 0.2.0, torch and sympy. PyPTO writes an `output` folder into the current one, so run it in a scratch folder:

    python pypto_kernel.py --ops 10000
"""

import argparse

import pypto
import torch

TILE = (16, 32)
OPS_PER_TILE = 9


def compile_gated_unit(tiles: int) -> None:
    """Compile max(gate, 0) * value + sqrt(|value|). The Passes run; the result is not computed."""
    shape = [tiles * TILE[0], TILE[1]]

    @pypto.frontend.jit(
        runtime_options={"run_mode": pypto.RunMode.SIM},
        # The later stages generate device code, which needs the vendor's toolkit.
        host_options={"compile_stage": pypto.CompStage.EXECUTE_GRAPH},
    )
    def gated_unit(
        gate: pypto.Tensor(shape, pypto.DT_FP32),
        value: pypto.Tensor(shape, pypto.DT_FP32),
        result: pypto.Tensor(shape, pypto.DT_FP32),
    ):
        pypto.set_vec_tile_shapes(*TILE)
        result.move(pypto.maximum(gate, 0.0) * value + pypto.sqrt(pypto.abs(value)))

    gated_unit(torch.ones(shape), torch.ones(shape), torch.empty(shape))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ops", type=int, default=3000, help="about how many operations ExpandFunction should make")
    compile_gated_unit(max(1, parser.parse_args().ops // OPS_PER_TILE))


if __name__ == "__main__":
    main()
