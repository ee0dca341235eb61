"""Small runs whose outputs, findings and trace must not change unless somebody means them to.

`make snapshots` renews their digests, by running this file.
"""

import hashlib
import json
import linecache
from functools import partial
from pathlib import Path

import field_kernels
import numpy as np
from workbench import A2, A5, drain, flag, launch, load, ramp, scratch, store, zeros

import perfmodel
from perfmodel import asc

DIGESTS = Path(__file__).parent.parent / "snapshots" / "digests.json"
CHIPS = [A2, A5, "ascend910b4", "ascend950dt", "ascend910b3", "ascend910b2"]
FLAT, ROWS, CUBE = [(70001,)], [(96, 1000)], [(12, 70, 33)]
TILED = {"shapes": [(150000,)], "tile": 1024, "cores": 6}
ROWWISE = {"shapes": [(96, 1000), (1000,)], "cores": 8}
WINDOW = {"offsets": (3, 8), "size": (80, 500)}
VIEW = {"shapes": [(40000,)], "size": (30, 40, 5), "stride": (7, 900, 2)}

# Each runs on one chip of each architecture; the chips take turns.
OPERATORS = [
    ("add", TILED | {"buffer_num": 1}),
    ("add", TILED | {"scheduler": "uniform", "l2_bypass": "inputs"}),
    ("add", TILED | {"l2": "warm"}),
    ("add", TILED | {"l2": "busy"}),
    ("add", TILED | {"first_launch": True, "l2_bypass": "all"}),
    ("add", TILED | {"set": {"l2.bytes": 1 << 17}}),
    ("add", TILED | {"set": {"l2.bytes": 1 << 18}, "l2": "warm", "timing_only": True}),
    ("add", TILED | {"set": {"core.count": 4}, "scheduler": "uniform"}),
    ("add", {"shapes": [(40, 1, 300), (50, 300)], "dtype": "float32"}),
    ("add", {"shapes": FLAT, "dtype": "int64"}),
    ("aicpu_add", {"shapes": [(300, 900)]}),
    ("aicpu_add", {"shapes": [(20, 1, 90), (30, 1)], "dtype": "int16"}),
    ("mul", {"shapes": [(300, 257), (300, 1)], "dtype": "bfloat16"}),
    ("div", {"shapes": FLAT, "dtype": "float32"}),
    ("floor_mod", {"shapes": [(3001,)], "dtype": "int32"}),
    ("less", {"shapes": FLAT}),
    ("select", {"shapes": FLAT, "dtype": ["bool", "float16", "float16"]}),
    ("cast", {"shapes": FLAT, "dtype": "float32", "to": "int32"}),
    ("cast", {"shapes": FLAT, "dtype": "int32", "to": "float16", "saturate": True}),
    ("fill", {"shapes": FLAT, "value": 3.0}),
    ("gelu", TILED),
    ("swiglu", {"shapes": FLAT, "dtype": "bfloat16"}),
    ("expr", {"shapes": [(64, 500), (500,)], "expr": "maximum(x * 2, y) - abs(x)"}),
    ("reduce_sum", {"shapes": ROWS, "axes": (0,)}),
    ("reduce_sum", {"shapes": [(400000,)], "dtype": "float32"}),
    ("reduce_max", {"shapes": CUBE, "axes": (0, 2)}),
    ("reduce_mean", {"shapes": ROWS, "axes": (1,), "l2": "busy"}),
    ("reduce_min", {"shapes": [(5000, 3)], "axes": (1,), "dtype": "int32"}),
    ("softmax", {"shapes": ROWS, "cores": 8}),
    ("softmax", {"shapes": [(3, 70000)], "dtype": "float32"}),
    ("rms_norm", ROWWISE),
    ("transpose", {"shapes": ROWS}),
    ("transpose", {"shapes": CUBE, "dtype": "float32"}),
    ("slice", {"shapes": ROWS} | WINDOW),
    ("as_strided", VIEW),
    ("broadcast_to", {"shapes": [(1, 700)], "size": (90, 700)}),
    (field_kernels.rope, {"shapes": [(48, 4, 128), (48,), (48, 128)], "cores": 4}),
    (field_kernels.kv_scatter, {"shapes": [(64, 256), (64,), (80, 256)], "cores": 3}),
    (field_kernels.stencil, {"shapes": [(82 * 256,)], "cores": 4}),
    (field_kernels.column_sums, {"shapes": [(45, 512)], "cores": 6}),
    (field_kernels.column_sums, {"shapes": [(45, 512)], "cores": 6, "meets": False}),
]


def ping_pong(source, target):
    """Raw flags on two buffers, with the first waits issued before their flags are set."""
    tiles = [scratch(source.dtype, 256, name) for name in ("ping", "pong")]
    for number in range(2):
        asc.wait_flag(asc.HardEvent.MTE3_MTE2, number)
    for turn in range(40):
        tile, number = tiles[turn % 2], turn % 2
        if turn > 1:
            asc.wait_flag(asc.HardEvent.MTE3_MTE2, number)
        asc.data_copy(tile, source[turn * 256 :], 256)
        if not turn:
            asc.set_flag(asc.HardEvent.MTE3_MTE2, 0)
            asc.set_flag(asc.HardEvent.MTE3_MTE2, 1)
        flag("MTE2_V", number)
        asc.muls(tile, tile, 3, 256)
        flag("V_MTE3", number)
        asc.data_copy(target[turn * 256 :], tile, 256)
        if turn < 38:
            asc.set_flag(asc.HardEvent.MTE3_MTE2, number)


def under_mutexes(source, target):
    tile, pipes = scratch(source.dtype, 256), asc.PipeID
    for start in range(0, 2560, 256):
        for pipe, call in (
            (pipes.PIPE_MTE2, partial(asc.data_copy, tile, source[start:], 256)),
            (pipes.PIPE_V, partial(asc.adds, tile, tile, 1, 256)),
            (pipes.PIPE_MTE3, partial(asc.data_copy, target[start:], tile, 256)),
        ):
            asc.Mutex.lock(pipe, 3)
            call()
            asc.Mutex.unlock(pipe, 3)


def full_queue(source, target):
    tile = load(source, 4096)
    for _ in range(80):
        asc.adds(tile, tile, 1, 4096)
    store(target, tile, 4096)


def scalar_prefix_sums(source, target):
    tile = load(source, 64)
    asc.muls(tile, tile, 2, 64)
    for index in range(1, 24):
        tile.set_value(index, tile.get_value(index - 1) + source.get_value(index * 9))
    asc.data_copy(target, tile, 64)


def atomic_sums(source, target):
    tile = load(source[asc.get_block_idx() * 8 :], 512)
    asc.set_atomic_add(source.dtype)
    store(target, tile, 512)
    store(target[1024:], tile, 2)
    asc.set_atomic_none()


def three_phases(source, target):
    core, tile = asc.get_block_idx(), load(source, 64)
    for phase in range(3):
        for _ in range(core * 5):
            asc.adds(tile, tile, 1, 64)
        store(target[(core + phase) % 4 * 64 :], tile, 64)
        asc.sync_all()


def without_flags(source, target):
    tile = scratch(source.dtype, 256)
    for start in range(0, 1024, 256):
        asc.data_copy(tile, source[start:], 256)
        asc.adds(tile, tile, 1, 256)
        asc.data_copy(target[start:], tile, 256)


def shared_lines(source, target):
    target.set_value(asc.get_block_idx(), source.get_value(0))
    asc.sync_all()
    target.get_value(0)


def strays(source, target):
    tile, blank = load(source, 64), scratch(source.dtype, 64, "blank")
    asc.add(tile, tile, blank, 64)
    asc.abs(tile[2:], tile, 8)
    drain()
    asc.data_copy(target[10232:], tile, 20)
    asc.data_copy(target, tile, 64)
    asc.data_copy(target[32:], tile, 64)
    asc.set_flag(asc.HardEvent.V_MTE2, 1)


def never_set(source, target):
    asc.wait_flag(asc.HardEvent.V_MTE2, 2)
    load(source, 64)


def one_core_stays_away(source, target):
    if asc.get_block_idx() != 2:
        asc.sync_all()


def too_large(source, target):
    scratch(source.dtype, 1 << 16, "huge")
    load(source, 64)


def reversed_by_threads(source, target):
    def item(index):
        asc.simt.store(target, index, asc.simt.load(source, 9999 - index) * 2)

    asc.simt.call(item, count=10000)


BODIES = [
    (ping_pong, 1, [A2, A5]),
    (under_mutexes, 1, [A5]),
    (full_queue, 1, [A2, A5]),
    (scalar_prefix_sums, 1, [A2, A5]),
    (atomic_sums, 5, [A2, A5]),
    (three_phases, 4, [A2, A5]),
    (without_flags, 3, [A2, A5]),
    (shared_lines, 3, [A2]),
    (strays, 1, [A2, A5]),
    (never_set, 1, [A2]),
    (one_core_stays_away, 4, [A5]),
    (too_large, 1, [A2]),
    (reversed_by_threads, 1, [A5]),
]


def _launch(body, cores, chip):
    return launch(body, ramp(10240), zeros(10240), cores=cores, hw=chip, check="warn")


def _cases():
    for number, (kernel, knobs) in enumerate(OPERATORS):
        name = getattr(kernel, "name", kernel)
        for chip in CHIPS[0:2] if number % 3 else CHIPS[2 + number % 2 : 4 + number % 2]:
            settings = {"hw": chip, "engine": "exact", "check": "warn"} | knobs
            yield f"{number:02}-{name}-{chip}", partial(perfmodel.run, kernel, **settings)
    for body, cores, chips in BODIES:
        for chip in chips:
            yield f"{body.__name__}-{chip}", partial(_launch, body, cores, chip)


CASES = dict(_cases())


def snapshot(name):
    """Return what is kept of a run."""
    try:
        result = CASES[name]()
    except perfmodel.HazardError as error:
        return {"findings": _findings(error.findings)}
    return {
        "cycles": result.cycles,
        "findings": _findings(result.findings),
        "trace": _trace(result.trace),
        "outputs": [_output(each, name) for each in result.outputs],
    }


def _digest(content):
    return hashlib.sha256(content).hexdigest()[:16]


def _findings(findings):
    """Lines are kept by their text, so that code may move."""
    fields = [
        vars(each) | {"sites": [linecache.getline(*site).strip() for site in each.sites]}
        for each in findings
    ]
    return f"{len(findings)}: {_digest(json.dumps(fields).encode())}" if findings else "none"


def _trace(trace):
    """Lines are kept by order of appearance, and times to a hundredth of a cycle."""
    numbered = trace.assign(source=trace["source"].factorize()[0])
    # The nudge keeps round figures, such as 0.125, off the edge at which rounding tips over.
    floats = numbered.select_dtypes(float) + np.pi * 1e-5
    text = numbered.assign(**floats).to_csv(index=False, float_format="%.2f", lineterminator="\n")
    return f"{len(trace)}: {_digest(text.encode())}"


def _output(array, name):
    # NumPy's exp differs in its last bit between processors, so such outputs are kept as sums.
    if any(each in name for each in ("gelu", "swiglu", "softmax")):
        values = np.abs(array.astype(np.float64)).reshape(-1)
        return [float(f"{each.sum():.7g}") for each in np.array_split(values, 3)]
    # So does the pattern of a NaN.
    canonical = np.where(array != array, np.full(1, np.nan, np.float32), array.astype(np.float64))
    exact = array.dtype.kind in "iub"
    return _digest((array if exact else canonical).tobytes())


if __name__ == "__main__":
    lines = [f" {json.dumps(name)}: {json.dumps(snapshot(name))}" for name in CASES]
    DIGESTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
