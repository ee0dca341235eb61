"""Iterations that are written into the stream without being run."""

import itertools
import types

import numpy as np
import pytest
from workbench import drain, global_tensor, scratch

import perfmodel
from perfmodel import asc
from perfmodel.launch import recording

TILE, TILES, CORES = 1024, 120, 4


@pytest.fixture(autouse=True)
def small_kernels_are_predicted(monkeypatch):
    monkeypatch.setattr(recording, "_ALWAYS_RUN", -1)


def both(kernel, *inputs, **arguments):
    return [
        perfmodel.run(kernel, *inputs, timing_only=True, engine=engine, **arguments)
        for engine in ("fast", "exact")
    ]


def stream_of(result):
    blocks = result.simulation.program.blocks
    signatures = {row: row.signature for row in result.simulation.program.rows}
    return [[(signatures[row], address) for row, address in block] for block in blocks]


def is_predicted(result):
    return any(part.times > 1 for x in result.simulation.program.blocks for part in x.parts)


def looping(body):
    """An operator whose kernel calls `body(load)`, where `load(tile)` copies one of its tiles."""

    @asc.jit
    def kernel(x):
        source = asc.GlobalTensor()
        source.set_global_buffer(x + asc.get_block_idx() * TILE * TILES)
        local = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, TILE)

        def load(tile, extra=0):
            asc.data_copy(local, source[tile * TILE :], TILE)
            for _ in range(extra):
                asc.exp(local, local, TILE)
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)

        body(load)

    host = perfmodel.operator(name="looping")(lambda target, x: perfmodel.Launch(kernel, CORES, []))
    return both(host, shapes=[(CORES * TILE * TILES,)])


def plain(load):
    for tile in asc.range(TILES):
        load(tile)


def one_odd_iteration(load):
    for tile in asc.range(TILES):
        load(tile, 300 if tile == 71 else 0)


def second_half_differs(load):
    for tile in asc.range(TILES):
        load(tile, 4 * (tile >= 60))


def every_third(load):
    for tile in asc.range(TILES):
        load(tile, [0, 0, 9][tile % 3])


def rounds_and_mirrors_its_index(load):
    for tile in asc.range(TILES):
        load(~(-1 - tile), 3 * (abs(tile - 60).ceildiv(2) < 10))


def toggles(load):
    ping = 0
    for tile in asc.range(TILES):
        load(tile, 5 * ping)
        ping = 1 - ping


def breaks_early(load):
    for tile in asc.range(10 * TILES):
        if tile > 100:
            break
        load(tile)


class Stage:
    extra = 2

    def __init__(self, load):
        self.load = load

    @asc.jit
    def run(self, tile):
        self.load(tile, self.extra)


def through_a_class(load):
    stage = Stage(load)
    for tile in asc.range(TILES):
        stage.run(tile)


def before_a_barrier(load):
    plain(load)
    asc.sync_all()


@pytest.mark.parametrize(
    "body",
    [
        plain,
        one_odd_iteration,
        second_half_differs,
        every_third,
        rounds_and_mirrors_its_index,
        toggles,
        breaks_early,
        through_a_class,
        before_a_barrier,
    ],
)
def test_prediction_keeps_whatever_depends_on_the_index(body):
    fast, exact = looping(body)
    assert is_predicted(fast)
    assert stream_of(fast) == stream_of(exact)
    assert fast.summary["instructions"] == exact.summary["instructions"]
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.02)


def python_range(load):
    for tile in range(TILES):
        load(tile)


def counts(load):
    done = 0
    for tile in asc.range(TILES):
        done += 1  # noqa: SIM113
        load(tile, 50 * (done == 90))


SHARED = types.ModuleType("shared")


def counts_in_a_module(load):
    SHARED.done = 0
    for tile in asc.range(TILES):
        SHARED.done += 1
        load(tile, 50 * (SHARED.done == 90))


def counts_in_a_class(load):
    class Progress:
        done = 0

    for tile in asc.range(TILES):
        Progress.done += 1
        load(tile, 50 * (Progress.done == 90))


def counts_on_a_function(load):
    load.done = 0
    for tile in asc.range(TILES):
        load.done += 1
        load(tile, 50 * (load.done == 90))


LOG = []


class Logger:
    def start(self):
        LOG.clear()

    def note(self):
        LOG.append(None)
        return len(LOG)


def appends_through_a_method(load):
    logger = Logger()
    logger.start()
    for tile in asc.range(TILES):
        load(tile, 50 * (logger.note() == 90))


def appends_in_a_lambda(load):
    (lambda: LOG.clear())()
    for tile in asc.range(TILES):
        load(tile, 50 * (lambda: LOG.append(None) or len(LOG) == 90)())


def appends(load):
    seen = []
    for tile in asc.range(TILES):
        seen.append(None)
        load(tile, 50 * (len(seen) == 90))


def draws_from_an_iterator(load):
    counter = itertools.count()
    for tile in asc.range(TILES):
        load(tile, 50 * (next(counter) == 90))


def looks_up_a_table(load):
    table = [50 * (tile == 90) for tile in range(TILES)]
    for tile in asc.range(TILES):
        load(tile, table[tile])


def asks_for_the_type_of_its_index(load):
    for tile in asc.range(TILES):
        load(tile, 0 if isinstance(tile, int) else 50)


def collects_its_indexes_first(load):
    for tile in list(asc.range(TILES)):
        load(tile)


@pytest.mark.parametrize(
    "body",
    [
        python_range,
        counts,
        counts_in_a_module,
        counts_in_a_class,
        counts_on_a_function,
        appends,
        appends_through_a_method,
        appends_in_a_lambda,
        draws_from_an_iterator,
        looks_up_a_table,
        asks_for_the_type_of_its_index,
        collects_its_indexes_first,
    ],
)
def test_a_loop_that_prediction_would_change_runs_in_full(body):
    fast, exact = looping(body)
    assert stream_of(fast) == stream_of(exact)
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.02)
    assert "without proof" not in " ".join(fast.notes)


def test_what_was_not_checked_is_named(monkeypatch):
    fast, _ = looping(plain)
    [note] = [each for each in fast.notes if "without proof" in each]
    assert "test_prediction.py:" in note
    assert "in 2 of 4 blocks; run in full, blocks 0, 3 did as predicted" in note
    monkeypatch.setattr(recording, "_MOST_FOR_A_CHECK", 10)
    fast, _ = looping(plain)
    assert "no block was short enough" in " ".join(fast.notes)
    assert fast.engine == "fast"


def test_a_small_kernel_is_run_in_full_whatever_it_hides(monkeypatch):
    def hides_in_one_block(load):
        for done, tile in enumerate(asc.range(TILES)):
            load(tile, 300 * (done == 70 and asc.get_block_idx() == 1))

    monkeypatch.undo()
    fast, exact = looping(hides_in_one_block)
    assert stream_of(fast) == stream_of(exact)
    assert "without proof" not in " ".join(fast.notes)


def test_an_input_that_predicted_iterations_overwrite_is_not_read_as_it_was():
    @asc.jit
    def kernel(x):
        tensor, tile = global_tensor(x), scratch(x.dtype, 8)
        asc.duplicate(tile, 9, 8)
        drain()
        for index in asc.range(100):
            asc.data_copy(tensor[index * 8 :], tile, 8)
        drain()
        for _ in range(tensor.get_value(400)):
            asc.duplicate(tile, 0, 8)

    device = perfmodel.device(timing_only=True, engine="fast")
    with device, pytest.raises(perfmodel.Error, match="Run with values"):
        kernel[1](np.zeros(800, np.int32))


LIBRARY = [
    ("add", [(150_777,)], {"tile": 256, "buffer_num": 3}),
    ("gelu", [(200_001,)], {"tile": 512, "scheduler": "uniform"}),
    ("mul", [(3, 110, 640), (1, 110, 640)], {"tile": 512}),
    ("add", [(250, 1, 300), (1, 4, 300)], {"tile": 1024}),
    ("reduce_sum", [(700, 2000)], {"axes": (0,), "ub_bytes": 32768}),
    ("reduce_max", [(2000, 700)], {"axes": (1,), "ub_bytes": 32768}),
    ("reduce_sum", [(1_000_003,)], {"ub_bytes": 32768}),
    ("softmax", [(35, 5000)], {"tile": 512}),
    ("softmax", [(150, 1100)], {"tile": 512}),
    ("rms_norm", [(203, 1024), (1024,)], {"tile": 1024}),
    ("transpose", [(1500, 2100)], {}),
    ("slice", [(3000, 4000)], {"offsets": (3, 5), "size": (2900, 3000)}),
]


@pytest.mark.parametrize("hw", ["ascend910b3", "ascend950pr"])
@pytest.mark.parametrize("cores", [2, 11])
@pytest.mark.parametrize(("kernel", "shapes", "knobs"), LIBRARY)
def test_the_library_keeps_its_promise(kernel, shapes, knobs, cores, hw):
    """Its loops and blocks are predicted with no check, so they must depend on indexes alone."""
    settings = {"shapes": shapes, "cores": cores, "hw": hw, "timing_only": True} | knobs
    predicted, run = (perfmodel.run(kernel, check=each, **settings) for each in ("auto", "raise"))
    assert not is_predicted(run)
    assert is_predicted(predicted) or cores > 2 or kernel == "transpose"
    assert stream_of(predicted) == stream_of(run)


def test_a_product_whose_cores_set_and_wait_apart_is_predicted_as_it_runs(monkeypatch):
    given = {"shapes": [(128, 8192), (8192, 512)], "hw": "ascend910b4", "split_k": 8}
    given |= {"timing_only": True, "engine": "exact"}
    in_full = perfmodel.run("matmul", check="raise", **given)
    assert any("cross_core" in x.first.operation.name for x in in_full.simulation.program.rows)
    monkeypatch.delattr("perfmodel.launch.recording.Recordings._in_full")
    assert perfmodel.run("matmul", **given).trace.equals(in_full.trace)
