"""The device kernels, against NumPy and under the hazard checker."""

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided
from workbench import instructions_of

import perfmodel

SEEDED = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
OLDER = "ascend910b1"
TRANSPOSING = ("gather", "simt", "dual_cut", "single_cut", "tiled_gather")


def random_bits(count, itemsize):
    return (
        np.random.default_rng(count)
        .integers(0, 256, count * itemsize, np.uint8)
        .view(f"u{itemsize}")
    )


def check(size, stride, itemsize=4, offset=0, spare=0, **knobs):
    """Move a view of random bits, and compare it with NumPy's."""
    span = sum((count - 1) * step for count, step in zip(size, stride, strict=True))
    x = random_bits(offset + max(span, 0) + 1 + spare, itemsize)
    result = perfmodel.run(
        "as_strided", x, size=size, stride=stride, storage_offset=offset, **knobs
    )
    expected = as_strided(x[offset:], size, [step * itemsize for step in stride])
    np.testing.assert_array_equal(result.outputs[0], expected, strict=True)
    assert result.correct
    assert not result.findings
    return result


@st.composite
def views(draw, strategy):
    """Views of up to 8 axes that overlap, repeat, skip and permute."""
    rank, budget, size = draw(st.integers(1, 8)), 3000, []
    for later in reversed(range(rank)):
        size.append(draw(st.integers(1 if rank < 3 else 2, max(min(budget >> later, 150), 2))))
        budget //= size[-1]
    size = draw(st.permutations(size))
    stride = draw(st.lists(st.integers(0, 3) | st.integers(0, 90), min_size=rank, max_size=rank))
    if strategy == "zero_stride":
        stride = [0] * rank
    if strategy == "move_align":
        size[-1], stride[-1] = size[-1] + 1, 1
    return size, stride, draw(st.integers(0, 40))


@pytest.mark.parametrize("itemsize", [1, 2, 4, 8])
@pytest.mark.parametrize(
    ("strategy", "hw"),
    [(each, "ascend950pr") for each in ("auto", "zero_stride", "move_align", *TRANSPOSING)]
    + [(each, OLDER) for each in ("zero_stride", "move_align", "gather", "tiled_gather")],
)
def test_every_strategy_equals_numpy(strategy, hw, itemsize):
    if hw == OLDER and strategy == "gather" and itemsize == 1:
        with pytest.raises(perfmodel.Error, match="no gather for 1-byte elements"):
            check((4, 4), (1, 4), itemsize, strategy=strategy, hw=hw)
        return

    @settings(SEEDED, max_examples=5)
    @given(views(strategy), st.integers(1, 5), st.sampled_from([1024, 2048, 6400]))
    def holds(view, cores, ub_elements):
        size, stride, offset = view
        knobs = {"cores": cores, "ub_bytes": ub_elements * itemsize, "strategy": strategy, "hw": hw}
        try:
            check(size, stride, itemsize, offset, **knobs)
        except perfmodel.Error as error:
            assume("cannot move this view" not in str(error))
            raise

    holds()


KEYS = {
    1000: ((3, 0), (1, 1), 4),
    300: ((700, 9), (0, 0), 2),
    **{100 + width: ((3, 50, 131), (140, 500, 1), width) for width in (1, 2, 4, 8)},
    500: ((90, 100), (3, 2), 4),
    400: ((50, 60), (1, 700), 4),
    **{width: (((1 << 20) // width + 77,), (3,), width) for width in (1, 2, 4, 8)},
    200: ((600, 500), (1, 600), 4),
}


@pytest.mark.parametrize("key", KEYS)
def test_each_tiling_key_runs(key):
    result = check(*KEYS[key], offset=5, cores=3, ub_bytes=65536)
    assert result.tiling["tilingKey"] == key
    telltale = {300: "duplicate", 400: "simt", 500: "gather", 200: "nddma"}
    wanted = set() if key == 1000 else {telltale.get(key, "nddma" if key < 100 else "copy_in")}
    assert operations(result) & {*telltale.values(), *wanted} == wanted


def operations(result):
    return {each.operation.name for each in instructions(result)}


def instructions(result):
    return [each for block in result.simulation.program.blocks for each in instructions_of(block)]


@pytest.mark.parametrize("last_stride", [1, 5])
def test_eight_byte_elements_of_rank_5_move_in_halves(last_stride):
    view = (3, 4, 5, 6, 7), (11, 2, 400, 31, last_stride)
    assert check(*view, 8, 3, strategy="single_cut", ub_bytes=4096).tiling["tilingKey"] == 4


@pytest.mark.parametrize("strategy", ["move_align", "single_cut", "dual_cut", "tiled_gather"])
def test_more_axes_than_a_copy_has(strategy):
    size, stride = (3, 2, 3, 2, 3, 2, 3, 9), (7, 500, 0, 13, 170, 3, 41, 1)
    check(size, stride, strategy=strategy, cores=2, ub_bytes=16384)


def test_more_rows_than_a_copy_has_bursts():
    roomy = {"core.ub_bytes": 1 << 19}
    check((5000, 3), (9, 1), strategy="move_align", cores=1, set=roomy)


@pytest.mark.parametrize(("size", "ub_bytes"), [((323, 32768), 245760), ((80, 677), 8448)])
def test_a_gather_plan_that_overshoots_ub_is_reported_as_it_is_and_runs(size, ub_bytes):
    result = check(size, (1, 0), cores=8, set={"core.ub_bytes": ub_bytes})
    record = result.tiling["tiling"]
    buffer_bytes = -(-record["mainBlockUbParam"]["ubFactor"] * 4 // 32) * 32
    assert record["inUbSize"] + 3 * buffer_bytes > ub_bytes


@pytest.mark.parametrize(
    "strategy", ["move_align", "simt", "single_cut", "dual_cut", "tiled_gather"]
)
def test_addresses_are_exact_beyond_32_bits(strategy):
    far, offset = (1 << 32) + 64, (1 << 32) + 3
    view = {"size": (3, 3000), "stride": (far, 1), "storage_offset": offset, "strategy": strategy}
    machine = {"cores": 2, "ub_bytes": 4096, "timing_only": True, "engine": "exact"}
    result = perfmodel.run("as_strided", shapes=[(1 << 34,)], dtype="int8", **view, **machine)
    loads = [
        region
        for each in instructions(result)
        for region in each.reads
        if region.buffer.memory.is_global
    ]
    read = np.concatenate(
        [(each.starts()[:, None] + np.arange(each.run)).ravel() for each in loads]
    )
    wanted = offset + far * np.arange(3)[:, None] + np.arange(3000)
    np.testing.assert_array_equal(np.sort(read), wanted.ravel())


@pytest.mark.parametrize("strategy", TRANSPOSING)
def test_time_does_not_depend_on_values(strategy):
    knobs = {"shapes": [(70, 130)], "strategy": strategy, "cores": 3, "ub_bytes": 24576}
    times = [
        perfmodel.run("transpose", timing_only=only, **knobs).time_us for only in (True, False)
    ]
    assert times[0] == times[1]


@pytest.mark.parametrize("hw", ["ascend950pr", OLDER])
def test_a_transpose_costs_more_than_a_slice_of_the_same_bytes(hw):
    common = {"dtype": "float32", "hw": hw, "timing_only": True}
    turned = perfmodel.run("transpose", shapes=[(2048, 1024)], **common)
    cut = perfmodel.run("slice", shapes=[(2048, 2048)], offsets=(0, 0), size=(-1, 1024), **common)
    # The cores' own time, since both pay the same launch.
    assert turned.summary["aiv_time_us"] > 1.1 * cut.summary["aiv_time_us"]


@pytest.mark.parametrize(
    ("size", "stride", "strategy"),
    [
        ((300, 200), (1, 300), "tiled_gather"),
        ((60000,), (1,), "move_align"),
        ((10000,), (3,), "tiled_gather"),
        ((300, 64), (256, 1), "move_align"),
    ],
)
def test_the_910b_uses_what_it_has(size, stride, strategy):
    assert check(size, stride, hw=OLDER, cores=4).tiling["strategy"] == strategy


@pytest.mark.parametrize(
    ("elements", "size", "stride", "knobs"),
    [
        (1, (1 << 27,), (0,), {}),
        (1 << 27, (1 << 27,), (1,), {}),
        (1 << 28, (1 << 17, 1024), (2048, 1), {}),
        (20480, (1 << 14, 2048), (1, 2), {}),
        (1 << 28, (1 << 27,), (2,), {"hw": OLDER}),
    ],
)
def test_the_fast_engine_skips_most_tiles(elements, size, stride, knobs):
    view = {"size": size, "stride": stride, "cores": 2, "timing_only": True, "engine": "fast"}
    result = perfmodel.run("as_strided", shapes=[(elements,)], **view, **knobs)
    assert result.engine == "fast"
    assert sum(len(part.rows) for x in result.simulation.program.blocks for part in x.parts) < 500
