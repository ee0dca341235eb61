"""Which schedule a product gets, and what each does differently."""

import numpy as np
import pytest

import perfmodel
from perfmodel.kernels.matmul import rules_slabs
from perfmodel.kernels.matmul.pipeline import Pipeline
from perfmodel.kernels.matmul.problem import Shares, Tiling

A2, A5 = "ascend910b1", "ascend950pr"


def shapes_of(m, n, k, trans_a=False, trans_b=False, **_):
    return [(k, m) if trans_a else (m, k), (n, k) if trans_b else (k, n)]


def tiling(hw, size, **knobs):
    return perfmodel.tiling("matmul", shapes=shapes_of(*size, **knobs), hw=hw, **knobs)


def exact_run(hw, size, **knobs):
    """Run small whole numbers, whose product every type holds."""
    generator, dtype = np.random.default_rng(0), knobs.pop("dtype", "float16")
    a, b = (generator.integers(-1, 2, x).astype(dtype) for x in shapes_of(*size, **knobs))
    result = perfmodel.run("matmul", a, b, hw=hw, **knobs)
    a, b = a.T if knobs.get("trans_a") else a, b.T if knobs.get("trans_b") else b
    np.testing.assert_array_equal(result.outputs[0], a.astype(np.float32) @ b.astype(np.float32))
    assert not result.findings
    return result


@pytest.mark.parametrize(
    ("hw", "size", "knobs", "schedule"),
    [
        (A2, (1100, 72, 40), {"cores": 2}, "full_b"),
        (A2, (1100, 64, 64), {"cores": 2}, "full_b"),
        (A2, (3, 40, 4096), {"cores": 3, "dtype": "float32", "trans_b": True}, "full_a"),
        (A2, (40, 24, 1900), {"cores": 4, "trans_a": True}, "slabs"),
        (A5, (9, 1700, 200), {"cores": 2}, "full_a"),
        (A5, (34000, 8, 16), {}, "full_b"),
    ],
)
def test_the_schedules_that_shapes_get_by_default_are_right(hw, size, knobs, schedule):
    assert exact_run(hw, size, **knobs).tiling["schedule"] == schedule


@pytest.mark.parametrize("split_k", [1, 2])
def test_the_vector_cores_keep_up_with_many_bands_of_slabs(split_k):
    """More bands than a flag can count, and than the workspace has slots."""
    knobs = {"base_m": 16, "base_n": 16, "base_k": 16, "step_k": 1, "cores": split_k}
    result = exact_run(
        A2, (16 * 18 * (2 * split_k - 1), 9, 40), schedule="slabs", split_k=split_k, **knobs
    )
    assert result.summary["aiv_vec_time_us"] > 0


def test_chunks_of_b_pass_a_deeper_slab_of_a(monkeypatch):
    """Only a B of 72 MiB gets such a tiling by default, so a small one is put in its place."""
    small = Tiling(48, 32, 32, 6, 2, schedule="slabs", shares=Shares((0, 40), (0, 96, 150)))
    monkeypatch.setattr(rules_slabs, "for_few_rows", lambda *_: small)
    found = exact_run(A2, (40, 150, 500), trans_b=True).tiling
    assert (found["step_ka"], found["step_kb"], found["cores"]) == (6, 2, 2)


@pytest.mark.parametrize(
    ("schedule", "loads_of_a", "loads_of_b"),
    [("tiles", 4, 3), ("full_a", 1, 1), ("full_b", 1, 1), ("slabs", 1, 1)],
)
def test_what_stays_in_l1_is_loaded_once(schedule, loads_of_a, loads_of_b):
    (m, n, k), knobs = (384, 512, 128), {"base_m": 128, "base_n": 128, "cores": 1}
    result = exact_run(A2, (m, n, k), schedule=schedule, **knobs)
    loads = result.trace[result.trace["op"] == "copy_nd_to_nz"]
    assert loads["bytes"].sum() == 2 * k * (loads_of_a * m + loads_of_b * n)


@pytest.mark.parametrize(
    "knobs",
    [
        *({name: 128} for name in ("base_m", "base_n", "base_k")),
        *({name: 1} for name in ("step_k", "split_k")),
        *({"buffer_num": 2}, {"unit_flag": True}, {"order": "rows"}, {"even_shares": True}),
        {"schedule": "tiles"},
    ],
)
def test_any_knob_of_the_tiles_keeps_the_plain_schedule(knobs):
    for hw, size in ((A2, (4096, 1024, 32768)), (A2, (512, 512, 32768)), (A5, (2304, 2048, 4096))):
        assert tiling(hw, size, convert="unaligned")["schedule"] != "tiles"
        assert [tiling(hw, size, **knobs)[x] for x in ("schedule", "split_k")] == ["tiles", 1]


@pytest.mark.parametrize(
    ("hw", "size", "knobs", "tile"),
    [
        (A2, (128, 1152, 144), {"cores": 18}, (64, 128)),  # 2 x 9 shares
        (A2, (1024, 1280, 64), {"cores": 16}, (256, 112)),  # 4 x 4, each of three tiles
        (A5, (1024, 1280, 64), {"cores": 16}, (256, 160)),
        (A2, (1024, 1280, 64), {"cores": 16, "base_n": 256}, (128, 256)),
        (A2, (16, 336, 32768), {"cores": 21}, (16, 16)),
        (A2, (16, 336, 64), {"cores": 21, "dtype": "int8"}, (16, 32)),
        (A2, (32, 48, 64), {"cores": 7}, (32, 48)),  # no grid, so the default
    ],
)
def test_even_shares_give_each_core_a_rectangle(hw, size, knobs, tile):
    found = tiling(hw, size, even_shares=True, **knobs)
    assert (found["base_m"], found["base_n"], found["split_k"]) == (*tile, 1)


def test_batches_take_their_part_of_even_shares():
    result = perfmodel.run("matmul", shapes=[(4, 96, 96)], hw=A2, cores=18, even_shares=True)
    assert result.correct
    assert (result.tiling["base_m"], result.tiling["base_n"]) == (32, 32)  # 2 x 3 x 3 cores


@pytest.mark.parametrize(
    ("hw", "size", "knobs", "is_predicted"),
    [
        (A2, (24, 780, 40), {"schedule": "full_a", "bias": True}, True),
        (A5, (780, 24, 16), {"schedule": "full_b"}, True),
        (A2, (7000, 32, 16), dict.fromkeys(("base_m", "base_n", "base_k", "step_k")), True),
        (A5, (1040, 16, 32), {"schedule": "stream_k"}, True),
        (A2, (16, 200, 40), {"schedule": "slabs", "cores": 1, "bias": True}, True),
        (A2, (20, 16, 250), {"schedule": "slabs", "cores": 1, "buffer_num": 1}, True),
        # Both operands lie in the workspace, where `call_each` cannot tell them apart.
        (A2, (64, 176, 40), {"convert": "unaligned"}, False),
    ],
)
def test_timing_only_runs_predict_what_running_gives(hw, size, knobs, is_predicted, monkeypatch):
    stores, store = [], Pipeline.store
    monkeypatch.setattr(Pipeline, "store", lambda *given: stores.append(store(*given)))
    shapes = shapes_of(*size) + [size[1:2]] * ("bias" in knobs)
    knobs = {"base_m": 16, "base_n": 16, "base_k": 16, "step_k": 1, "cores": 2} | knobs

    def stream(check):
        stores.clear()
        result = perfmodel.run(
            "matmul", shapes=shapes, hw=hw, timing_only=True, check=check, **knobs
        )
        blocks = result.simulation.program.blocks
        return len(stores), [[(row.signature, at) for row, at in block] for block in blocks]

    (fewer, predicted), (all_stores, in_full) = stream("auto"), stream("raise")
    assert predicted == in_full
    assert (fewer < all_stores) == is_predicted


@pytest.mark.parametrize(("size", "parts"), [((700, 16, 130), 1), ((900, 32, 40), 2)])
def test_bands_that_are_predicted_take_as_long_as_those_that_are_run(size, parts, monkeypatch):
    """A core that is recorded with its partners also lists the waits that their signals imply."""
    stores, store = [], Pipeline.store
    monkeypatch.setattr(Pipeline, "store", lambda *given: stores.append(store(*given)))
    given = {"base_m": 16, "base_n": 16, "base_k": 16, "step_k": 1, "cores": 2, "split_k": parts}
    given |= {"shapes": shapes_of(*size), "hw": A2, "schedule": "slabs", "engine": "exact"}

    def steps(check):
        stores.clear()
        result = perfmodel.run("matmul", timing_only=True, check=check, **given)
        blocks = result.simulation.timeline.blocks
        return len(stores), [[(x.address, x.start, x.end) for x in y.steps] for y in blocks]

    (fewer, predicted), (all_stores, in_full) = steps("auto"), steps("raise")
    assert predicted == in_full
    assert fewer < all_stores


@pytest.mark.parametrize(
    ("hw", "size", "schedule"),
    [(A2, (60000, 384, 128), "full_b"), (A2, (256, 512, 30000), "slabs")],
)
def test_the_fast_engine_agrees_with_the_exact_one(hw, size, schedule):
    given = {"shapes": shapes_of(*size), "hw": hw, "cores": 2, "schedule": schedule}
    fast, exact = (
        perfmodel.run("matmul", timing_only=True, engine=x, **given) for x in ("fast", "exact")
    )
    assert fast.engine == "fast"
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.05)


@pytest.mark.parametrize(
    ("size", "knobs"),
    [
        ((768, 256, 30000), {}),  # the vector cores cast each band
        ((768, 256, 30008), {"convert": "unaligned"}),  # and first convert A
        ((24000, 128, 768), {"split_k": 2}),  # they add parts, and signal among themselves
    ],
)
def test_slabs_with_vector_cores_are_sampled(size, knobs):
    given = {"shapes": shapes_of(*size), "hw": A2, "cores": 2, "schedule": "slabs"} | knobs
    fast, exact = (
        perfmodel.run("matmul", timing_only=True, engine=x, **given) for x in ("fast", "exact")
    )
    assert len(fast.trace) < 0.7 * len(exact.trace)
    for figure in ("time_us", "hbm_bytes", "aic_mac_time_us", "aiv_mte3_time_us"):
        assert fast.summary[figure] == pytest.approx(exact.summary[figure], rel=0.05)
    assert fast.summary["bound"] == exact.summary["bound"]


def test_slow_finishing_is_not_put_after_the_cubes_work():
    """Rows of 24 sums are ragged, so storing them takes the vector cores a tenth of the time."""
    given = {"shapes": shapes_of(4096, 24, 8192), "hw": A2, "cores": 1, "schedule": "slabs"}
    fast, exact = (
        perfmodel.run("matmul", timing_only=True, engine=x, **given) for x in ("fast", "exact")
    )
    assert fast.time_us == pytest.approx(exact.time_us, rel=0.03)


def test_even_shares_without_a_grid_may_split_k_and_suit_no_other_schedule():
    assert tiling(A2, (16, 16, 32768), even_shares=True)["split_k"] == 24
    with pytest.raises(perfmodel.Error, match=r'even_shares .* not schedule="slabs"'):
        tiling(A2, (512, 512, 512), even_shares=True, schedule="slabs")


def test_a_long_product_is_not_timed_by_rounds_in_which_the_cores_are_still_in_step():
    given = {"shapes": shapes_of(8192, 8192, 8192), "hw": A2, "timing_only": True}
    fast, exact = (perfmodel.run("matmul", engine=x, **given).time_us for x in ("fast", "exact"))
    assert fast == pytest.approx(exact, rel=0.03)
