import itertools
import types

import pytest

import perfmodel
from perfmodel import asc

TILE, TILES, CORES = 1024, 120, 4


def both(kernel, **arguments):
    return [
        perfmodel.run(kernel, timing_only=True, engine=engine, **arguments)
        for engine in ("fast", "exact")
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        {"hw": "ascend910b1", "buffer_num": 1},
        {"hw": "ascend950pr", "buffer_num": 3, "l2_bypass": "inputs"},
        {"hw": "ascend950pr", "scheduler": "uniform", "in_place": True},
        {"hw": "ascend910b4", "set": {"l2.bytes": 4 << 20}},  # L2 fills in mid-run
    ],
)
def test_fast_is_close_to_exact_and_covers_the_whole_run(arguments):
    fast, exact = both("add", shapes=[(20 * 2048 * 90 + 777,)], tile=2048, cores=20, **arguments)
    assert (fast.engine, exact.engine) == ("fast", "exact")
    assert len(fast.trace) < len(exact.trace) / 2
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.04)
    for figure in ("requested_bytes", "hbm_bytes", "flops", "instructions", "aiv_vec_time_us"):
        assert fast.summary[figure] == pytest.approx(exact.summary[figure], rel=0.02)
    assert "simulated" in " ".join(fast.notes)


def test_a_hundred_times_the_data_is_no_more_work():
    small, large = (
        perfmodel.run("add", shapes=[(rows, 8192)], tile=4096, timing_only=True)
        for rows in (8192, 819200)
    )
    assert large.engine == small.engine == "fast"
    assert len(large.trace) < 1.2 * len(small.trace)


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
def test_skipping_keeps_whatever_depends_on_the_index(body):
    fast, exact = looping(body)
    assert len(fast.trace) < len(exact.trace)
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
        collects_its_indexes_first,
    ],
)
def test_a_loop_that_skipping_would_change_runs_in_full(body):
    fast, exact = looping(body)
    assert len(fast.trace) == len(exact.trace)
    assert fast.time_us == exact.time_us


def test_reuse_in_l2_falls_back_and_says_why():
    fast, exact = looping(lambda load: (plain(load), plain(load)))
    assert (fast.engine, fast.time_us) == ("exact", exact.time_us)
    assert "reuses data" in fast.notes[0]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"l2": "warm"}, "warm"),
        ({"cores": 80}, "waves"),
        ({"timing_only": False}, "values"),
        ({"check": "raise"}, "hazards"),
    ],
)
def test_other_obstacles_are_named(arguments, reason):
    result = perfmodel.run(
        "add", shapes=[(80 * 4096,)], engine="fast", **{"timing_only": True} | arguments
    )
    assert result.engine == "exact"
    assert reason in " ".join(result.notes)


def test_a_run_beyond_the_limits_is_refused_with_the_estimate():
    with pytest.raises(perfmodel.Error, match=r"about 6[\d,]{9} instructions.*limit is 2,000,000"):
        perfmodel.run("add", shapes=[(1 << 33,)], tile=512, timing_only=True, engine="exact")
    with pytest.raises(perfmodel.Error, match=r"need 6,144 GiB.*timing_only"):
        perfmodel.run("add", shapes=[(1 << 40,)])
