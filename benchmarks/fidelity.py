"""How close the fast engine comes to the exact one, over seeded cases of three families."""

from __future__ import annotations

import argparse
import math
import random
from typing import Any

import awkward
import loky
import numpy as np

import perfmodel

CHIPS = {
    "ascend950pr": 64,
    "ascend950dt": 64,
    "ascend910b1": 48,
    "ascend910b2": 48,
    "ascend910b3": 40,
    "ascend910b4": 40,
}
ELEMENTWISE = [
    "add",
    "sub",
    "mul",
    "div",
    "maximum",
    "abs",
    "exp",
    "log",
    "sqrt",
    "relu",
    "sigmoid",
    "gelu",
    "lerp",
    "swiglu",
    "tensor_move",
]
OTHERS = ["reduce_sum", "reduce_max", "softmax", "rms_norm", "transpose", "slice", "broadcast"]
MIXING: list[dict[str, Any]] = [
    {"split_k": 2},
    {"schedule": "slabs"},
    {"schedule": "stream_k"},
    {"convert": "unaligned"},
]
FAMILIES = ["library", "products", "users' kernels"]
Case = tuple[str, dict[str, Any]]


def draw(seed: int) -> Case:
    """Half the cases are same-shape element-wise, with 16 or more tiles a core."""
    pick = random.Random(seed)
    hw = pick.choice(list(CHIPS))
    knobs: dict[str, Any] = {"hw": hw, "dtype": pick.choice(["float16", "float32", "bfloat16"])}
    knobs["cores"] = cores = pick.choice(
        [CHIPS[hw]] * 4 + [CHIPS[hw] // 2, pick.randint(1, CHIPS[hw])]
    )
    knobs["l2_bypass"] = pick.choice(["none", "none", "inputs", "outputs", "all"])
    if seed % 2:
        tile, tiles = pick.choice([512, 1024, 2048, 3072, 4096]), int(16 * 20 ** pick.random())
        knobs |= {"tile": tile, "buffer_num": pick.choice([1, 2, 2, 3])}
        knobs |= {"scheduler": pick.choice(["builtin", "builtin", "uniform"])}
        return pick.choice(ELEMENTWISE), knobs | {
            "shapes": [(cores * tile * tiles + pick.choice([0, pick.randrange(cores * tile)]),)]
        }
    kernel, shape = (
        pick.choice(OTHERS),
        (pick.randrange(2048, 8192), pick.choice([1024, 2048, 4096, 5000])),
    )
    if kernel in ("softmax", "rms_norm") and pick.random() < 0.5:  # rows too long for UB
        shape = pick.randrange(500, 2500), pick.choice([16384, 50000, 128256])
    if kernel in ("rms_norm", "broadcast"):
        return kernel.replace("broadcast", "mul"), knobs | {"shapes": [shape, shape[1:]]}
    if kernel.startswith("reduce"):
        knobs["axes"] = pick.choice([(0,), (1,), None])
    if kernel == "slice":
        knobs |= {"offsets": (0, 0), "size": (shape[0], shape[1] // 2)}
    return kernel, knobs | {"shapes": [shape]}


def draw_product(seed: int) -> Case:
    """Most have enough tiles for each core to be sampled by rounds.

    A fifth are long enough for the cores to fall out of step, and a fifth use the vector cores.
    """
    pick = random.Random(seed)
    hw, dtype = pick.choice(list(CHIPS)), pick.choice(["float16", "bfloat16", "float32", "int8"])
    knobs: dict[str, Any] = {"hw": hw, "dtype": dtype, "trans_b": pick.random() < 0.5}
    knobs["cores"] = cores = pick.choice([CHIPS[hw] // 2] * 3 + [pick.randint(2, CHIPS[hw] // 2)])
    knobs["l2"] = pick.choice(["cold", "cold", "warm", "busy"])
    knobs["l2_bypass"] = pick.choice(["none", "none", "none", "outputs"])
    batch, unit = pick.choice([(), (), (), (4,)]), pick.choice([256, 256, 16, 1])
    outputs = cores * pick.randint(14, 40) * 128 * 256 // math.prod(batch)
    if hw.startswith("ascend950"):
        outputs *= 2  # as its tiles are
    m = int(outputs**0.5 * 8 ** pick.uniform(-1, 1))
    m, n, k = (max(x // unit, 1) * unit for x in (m, outputs // m, int(1536 * 4 ** pick.random())))
    if seed % 5 == 3:
        m, n, k = 2 * m, 3 * n // 2, max(k, 4096)
    if seed % 5 == 4:
        knobs |= pick.choice(MIXING)
    b = (n, k) if knobs["trans_b"] else (k, n)
    return "matmul", knobs | {"shapes": [(*batch, m, k), (*batch, *b)]}


def case(family: str, seed: int) -> tuple[Any, list[Any], dict[str, Any]]:
    if family == "users' kernels":
        return awkward.awkward, *awkward.draw(seed)
    kernel, knobs = draw(seed) if family == "library" else draw_product(seed)
    return kernel, [], knobs


def compare(family: str, seed: int) -> float | None:
    """Return the fast engine's relative error; NaN if it skipped nothing, None if refused."""
    kernel, inputs, knobs = case(family, seed)
    try:
        fast = perfmodel.run(kernel, *inputs, timing_only=True, engine="fast", **knobs)
        if fast.engine != "fast":
            return math.nan
        exact = perfmodel.run(kernel, *inputs, timing_only=True, engine="exact", **knobs)
    except perfmodel.Error:
        return None
    return fast.time_us / exact.time_us - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=200, help="of each; a quarter for products")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    for family in arguments.families:
        count = math.ceil(arguments.cases / (4 if family == "products" else 1))  # each is long
        seeds = range(arguments.first_seed, arguments.first_seed + count)
        outcomes = loky.get_reusable_executor().map(compare, [family] * len(seeds), seeds)
        errors = {seed: x for seed, x in zip(seeds, outcomes, strict=True) if x is not None}
        # A run that skipped nothing is exact, and counting it would flatter the figures.
        fast = {seed: error for seed, error in errors.items() if not math.isnan(error)}
        sizes = 100 * np.abs(list(fast.values()))
        refused = len(seeds) - len(errors)
        print(f"{family}: {len(errors)} cases ran, {len(fast)} sampled; {refused} were refused")
        print(f"  within 3 % of exact: {100 * (sizes <= 3).mean():.1f} % of those (goal: 95 %)")
        print(f"  median {np.median(sizes):.2f} %, worst {sizes.max():.2f} % (goal: 5 %)")
        for seed in sorted(fast, key=lambda each: -abs(fast[each]))[:3]:
            kernel, _, knobs = case(family, seed)
            print(
                f"  seed {seed}: {100 * fast[seed]:+.1f} %", getattr(kernel, "name", kernel), knobs
            )


if __name__ == "__main__":
    main()
