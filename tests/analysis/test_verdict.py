import re
from types import SimpleNamespace

import numpy as np
import pytest
from workbench import launch, scratch, zeros

import perfmodel
from perfmodel import asc
from perfmodel.analysis import roofs
from perfmodel.analysis.critical import HBM, PORT, _split
from perfmodel.timing.copies import CopyUnit
from perfmodel.timing.timeline import Transfer

LARGE = {"shapes": [(8192, 8192)], "timing_only": True}


@pytest.mark.parametrize(
    ("kernel", "arguments", "bound", "limit"),
    [
        ("add", LARGE, "memory", "HBM"),
        ("add", LARGE | {"cores": 2, "fuse": True}, "memory", "the core's copy port"),
        (
            "add",
            {
                "shapes": [(2048, 8192)],
                "timing_only": True,
                "l2": "warm",
                "tile": 16384,
                "set": {"l2.peak_gb_s": 1000},
            },
            "memory",
            "L2",
        ),
        ("gelu", LARGE | {"hw": "ascend910b1", "cores": 8}, "compute", "vector"),
        ("add", LARGE | {"tile": 256, "cores": 8}, "latency", "cost per copy"),
        ("add", LARGE | {"set": {"scalar.issue_cycles": 5000}}, "compute", "scalar issue"),
        ("add", {"shapes": [(16,)], "set": {"launch.fixed_ns": 2000}}, "latency", "launch"),
    ],
)
def test_the_limit_is_named(kernel, arguments, bound, limit):
    result = perfmodel.run(kernel, **arguments)
    assert (result.bound, result.summary["limit"]) == (bound, limit)
    assert sum(result.simulation.verdict.limits.values()) == pytest.approx(1)
    assert f"{bound} bound, by {limit}" in result.verdict


@asc.jit
def loads(x, counts: asc.ConstExpr[list], length: asc.ConstExpr[int]):
    source, core = asc.GlobalTensor(), asc.get_block_idx()
    source.set_global_buffer(x + core * 128 * length)
    local = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 128 * 128)
    for copy in range(counts[core]):
        asc.data_copy(local, source[copy * length :], asc.NdDmaParams([1], [1], [length]))


def test_a_busy_mte2_that_moves_little_is_blamed_on_small_copies():
    result = loads[24](np.zeros(24 * 128 * 128, np.float16), [128] * 24, 128)
    assert result.summary["aiv_mte2_ratio"] > 0.75
    assert result.summary["limit"] == "cost per copy"
    assert "average 256 B" in result.verdict
    assert "asc.data_copy(local" in result.lines["code"][0]


def test_one_overloaded_core_is_blamed():
    result = loads[8](np.zeros(8 * 128 * 128, np.float16), [128] + [2] * 7, 128)
    assert result.summary["limit"] == "uneven cores"
    assert result.summary["balance"] < 0.3
    assert result.cores["time_us"].idxmax() == 0


def test_a_single_buffer_shows_on_the_critical_path():
    one, two = (
        perfmodel.run(
            "gelu", dtype="float32", hw="ascend910b1", cores=4, tile=4096, buffer_num=count, **LARGE
        )
        for count in (1, 2)
    )
    waiting = [each.simulation.verdict.limits.get("waiting for a buffer", 0) for each in (one, two)]
    assert waiting[0] > 0.2 > waiting[1]


def test_every_result_says_how_far_to_trust_it():
    def accuracy(**arguments):
        return perfmodel.run("add", shapes=[(64,)], **arguments).notes[-1]

    assert re.search(r"Typical error .*ascend950\w+: \d+ %", accuracy())
    assert accuracy(set={"hbm.peak_gb_s": 3000}).startswith("Extrapolated")
    assert "unknown" in accuracy(dtype="float64")


def test_a_line_that_many_operations_share_names_them():
    copies = perfmodel.run("add", **LARGE).lines["operations"][0]
    assert re.search(r"copy_in\(x\) \d+ %", copies)
    arguments = {"shapes": [(1 << 16,)], "cores": 1, "timing_only": True}
    assert perfmodel.run("gelu", hw="ascend910b1", **arguments).lines["operations"][0][:4] == "div "
    assert re.match(r"fused .*\+exp", perfmodel.run("gelu", **arguments).lines["operations"][0])


@pytest.mark.parametrize("reads", [True, False])
def test_a_scalar_read_that_keeps_the_pipes_apart_is_named(reads):
    def body(x):
        pipe, queue, sums = (
            asc.get_tpipe_ptr(),
            asc.TQue(asc.TPosition.VECIN),
            scratch(x.dtype, 4096),
        )
        pipe.init_buffer(queue, 2, 4 * 4096)
        for row in range(16):
            tile = queue.alloc_tensor(x.dtype)
            asc.data_copy(tile, x[row * 4096 :], 4096)
            queue.enque(tile)
            tile = queue.deque(x.dtype)
            asc.div(sums, tile, tile, 4096)
            asc.muls(sums, tile, sums.get_value(0) if reads else 2, 4096)
            queue.free_tensor(tile)

    verdict = launch(body, zeros(16 * 4096), timing_only=True).verdict
    assert ("waits for get_value at test_verdict.py:" in verdict) == reads


def test_several_kinds_of_latency_together_outweigh_a_larger_single_limit():
    verdict = perfmodel.run("add", shapes=[(64,)]).simulation.verdict
    verdict.bounds |= {"HBM": "memory", "waiting for a buffer": "latency"}
    verdict.limits = {"HBM": 0.4, "cost per copy": 0.35, "waiting for a buffer": 0.25}
    assert (verdict.bound, verdict.limit) == ("latency", "cost per copy")


@pytest.mark.parametrize(("l2", "is_said"), [("cold", True), ("busy", False)])
def test_a_result_says_when_its_output_stays_in_l2(l2, is_said):
    notes = perfmodel.run("add", shapes=[(2048, 4096)], timing_only=True, l2=l2).notes
    assert any("16 MiB of the output stays in L2" in note for note in notes) == is_said


@pytest.mark.parametrize(
    ("first", "second", "least", "most"),
    [(4096, 4096, 0.4, 0.6), (8192, 64, 0.85, 1), (64, 8192, 0, 0.15)],
)
def test_copies_that_one_wait_covers_share_its_time_by_their_cost(first, second, least, most):
    def body(x, y):
        a, b = scratch(x.dtype, 8192), scratch(x.dtype, 8192, "other")
        for tile in range(16):
            asc.data_copy(a, x[tile * 8192 :], first)
            asc.data_copy(b, y[tile * 8192 :], second)
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)

    result = launch(body, zeros(16 * 8192), zeros(16 * 8192), timing_only=True)
    times = result.lines.set_index("operations")["time_us"]
    assert least < times["copy_in(a)"] / (times["copy_in(a)"] + times["copy_in(b)"]) < most
    launching = result.simulation.verdict.limits["launch"]
    assert times.sum() == pytest.approx(result.time_us * (1 - launching))


def test_hbms_load_is_blamed_only_where_the_path_waits_for_a_copy_to_land():
    # 10 cycles in HBM's queue and 100 at the port; then a latency of 300, and 500 more for load.
    transfer = Transfer(110, 910, hbm_wait=510, streaming=100, port_busy=100)
    step = SimpleNamespace(start=0, transfer=transfer)

    def spent(cycles, limit):
        return sum(own for each, own in _split(step, CopyUnit.limit, cycles) if each == limit)

    assert (spent(110, HBM), spent(110, PORT)) == (10, 100)
    assert (spent(910, HBM), spent(910, PORT), spent(910, CopyUnit.limit)) == (510, 100, 300)


def test_the_port_is_not_blamed_while_l2_is_saturated():
    figures = {"l2.peak_gb_s": 2500, "l2.efficiency": 1, "mte.in_bytes_per_cycle": 32}
    shapes = [(4096, 4096)]
    result = perfmodel.run("reduce_max", shapes=shapes, l2="warm", timing_only=True, set=figures)
    summary = result.summary
    assert summary["l2_roof_us"] > summary["port_roof_us"] > summary["time_us"] / 2
    assert (summary["roof"], summary["limit"]) == ("L2", "L2")


def test_a_verdict_that_differs_from_the_binding_roof_says_why():
    result = perfmodel.run("gelu", shapes=[(1 << 18,)], hw="ascend910b1", cores=1, timing_only=True)
    assert "take turns" not in result.verdict
    result.simulation.verdict.roofs[roofs.HBM] = 2 * result.time_us
    assert "Its stages take turns; overlapped, it would be memory bound." in result.verdict


@pytest.mark.parametrize("engine", ["exact", "fast"])
def test_the_summary_is_the_sum_of_the_trace(engine):
    settings = {"cores": 4, "tile": 256, "timing_only": True, "set": {"l2.bytes": 1 << 17}}
    result = perfmodel.run("add", shapes=[(150_000,)], engine=engine, **settings)
    trace = result.trace.assign(instructions=1)
    trace["requested_bytes"] = trace["bytes"].where(trace["l2_bytes"] > 0, 0)
    assert (trace["weight"] > 1).any() == (engine == "fast")
    levels = ("requested", "l2", "hbm_read", "hbm_write")
    for name in ("instructions", "flops", *(f"{each}_bytes" for each in levels)):
        assert 0 < result.summary[name] == pytest.approx(trace[name] @ trace["weight"], abs=1)


@pytest.mark.parametrize(("longer", "bound"), [(roofs.HBM, "memory"), (roofs.VECTOR, "compute")])
def test_the_longer_roof_decides_where_the_path_has_no_majority(longer, bound):
    result = perfmodel.run("gelu", shapes=[(1 << 18,)], hw="ascend910b1", cores=1, timing_only=True)
    verdict = result.simulation.verdict
    verdict.limits = {"vector": 0.45, "HBM": 0.3, "launch": 0.25}
    verdict.bounds["HBM"], verdict.roofs[longer] = "memory", 2 * result.time_us
    assert result.bound == bound
    assert ("Another 45 % is vector." in result.verdict) == (bound == "memory")
