import numpy as np
import pytest
from workbench import (
    A2,
    A5,
    drain,
    findings_of,
    flag,
    kinds_of,
    launch,
    load,
    ramp,
    scratch,
    store,
    zeros,
)

import perfmodel
from perfmodel import asc
from perfmodel.isa.regions import Region


def racy(x, y):
    tile = scratch(asc.float32, 64, "staging")
    for step in range(4):
        offset = (asc.get_block_idx() * 4 + step) * 16
        asc.data_copy(tile[8:], x[offset:], 16)
        asc.abs(tile[32:], tile[16:], 8)
        store(y[offset:], tile[32:], 8)
        drain()


def test_one_mistake_in_a_loop_on_64_cores_is_one_finding_that_leads_to_the_fix():
    [finding] = findings_of(racy, ramp(4096), zeros(4096), cores=64)
    line = racy.__code__.co_firstlineno + 4
    assert str(finding).splitlines() == [
        "race: read-after-write: abs on V reads what copy_in on MTE2 writes, and no flag orders "
        "them.",
        "  where: core 0, pipe V, UB buffer staging, bytes 64 to 95, seen 256 times",
        f"  test_races.py:{line}: asc.data_copy(tile[8:], x[offset:], 16)",
        f"  test_races.py:{line + 1}: asc.abs(tile[32:], tile[16:], 8)",
        "  fix: set_flag(HardEvent.MTE2_V, id) after the first and wait_flag before the second; "
        "move that pair if you have it. Or pass the buffer through a TQue.",
    ]


@pytest.mark.parametrize(("address", "is_named"), [(64, True), (0, False)])
def test_buffers_that_straddle_each_other_are_named(address, is_named):
    def body(x):
        left = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, 64)
        right = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, address, 64)
        asc.data_copy(left, x, 64)
        asc.duplicate(right, 1, 64)

    [finding] = findings_of(body, ramp(64))
    assert ("left and right overlap in UB" in finding.message) == is_named


def printed_races(count):
    def body(x):
        tile, other = scratch(asc.float32, 64), scratch(asc.float32, 128, "other")
        asc.data_copy(tile, x, count)
        asc.abs(other, tile, 64)
        asc.exp(other, tile, 64)

    with pytest.raises(perfmodel.HazardError) as raised:
        launch(body, ramp(72))
    return [each.kind for each in raised.value.findings].count("race"), str(raised.value)


def test_races_with_one_fix_are_printed_together():
    races, text = printed_races(64)
    assert (races, text.count("fix:"), text.count("likewise at: test_races.py:")) == (2, 1, 1)


def test_races_beside_a_stray_access_are_only_counted():
    races, text = printed_races(72)
    assert text.startswith("out_of_bounds") and f"{races} races, at" in text
    assert "set_flag" not in text


@pytest.mark.parametrize(
    ("settings", "outcome"),
    [
        ({}, "raises"),
        ({"check": "warn"}, "warns"),
        ({"check": "off"}, "silent"),
        ({"timing_only": True}, "silent"),
        ({"timing_only": True, "check": "warn"}, "warns"),
        ({"timing_only": True, "check": "raise"}, "raises"),
    ],
)
def test_the_check_setting(settings, outcome):
    if outcome == "raises":
        with pytest.raises(perfmodel.HazardError, match="read-after-write"):
            launch(racy, ramp(64), zeros(64), **settings)
    else:
        assert len(launch(racy, ramp(64), zeros(64), **settings).findings) == (outcome == "warns")


@pytest.mark.parametrize(("second", "kinds"), [(8, []), (16, ["race"])])
def test_interleaved_bursts_race_only_where_they_meet(second, kinds):
    def in_ub(x):
        tile = scratch(asc.float32, 128)
        asc.data_copy(tile, x, asc.DataCopyParams(4, 1, 0, 1))
        asc.duplicate(tile[second:], 0, 8, 4, 1, 2)

    def between_cores(y):
        tile = load(y[96:], 32)
        asc.data_copy(y[asc.get_block_idx() * second :], tile, asc.DataCopyParams(4, 1, 0, 1))

    assert kinds_of(in_ub, ramp(32)) == kinds
    assert kinds_of(between_cores, ramp(128), cores=2) == kinds


def test_order_is_transitive_but_a_flag_covers_only_what_precedes_its_set():
    def body(x, y, is_late):
        tile = scratch(asc.float32, 8)
        if is_late:
            flag("MTE2_V")
        asc.data_copy(tile, x, 8)
        if not is_late:
            flag("MTE2_V")
        flag("V_MTE3")
        asc.data_copy(y, tile, 8)

    assert kinds_of(lambda x, y: body(x, y, False), ramp(8), zeros(8)) == []
    assert kinds_of(lambda x, y: body(x, y, True), ramp(8), zeros(8)) == ["race"]


@pytest.mark.parametrize(
    ("hw", "auto_sync", "barrier", "kinds"),
    [
        (A2, True, False, []),
        (A2, False, False, ["race"]),
        (A2, False, True, []),
        (A5, False, False, []),
    ],
)
def test_dependent_vector_calls_need_a_barrier_only_on_the_910b_without_auto_sync(
    hw, auto_sync, barrier, kinds
):
    def body():
        tile = scratch(asc.float32, 8)
        asc.duplicate(tile, 1, 8)
        if barrier:
            asc.pipe_barrier(asc.PipeID.PIPE_V)
        asc.exp(tile, tile, 8)

    assert kinds_of(body, hw=hw, auto_sync=auto_sync) == kinds


def test_a_library_reduction_has_its_own_barriers():
    def body(x):
        asc.reduce_sum(scratch(asc.float32, 8), load(x), scratch(asc.float32, 128), 5000)

    assert kinds_of(body, ramp(5000), hw=A2, auto_sync=False) == []


def test_auto_sync_can_be_turned_off_on_the_kernel_or_at_the_launch():
    def body():
        tile = scratch(asc.float32, 8)
        asc.duplicate(tile, 1, 8)
        tile.get_value(0)

    asc.jit(body)[1]()
    for run in (asc.jit(auto_sync=False)(body)[1], lambda: asc.jit(body)[1](auto_sync=False)):
        with pytest.raises(perfmodel.HazardError, match="V_S"):
            run()


@pytest.mark.parametrize(
    ("target", "source", "count", "kinds"),
    [(0, 0, 128, []), (0, 64, 128, []), (64, 0, 64, []), (64, 0, 128, ["race"])],
)
def test_a_destination_may_not_run_ahead_of_its_source(target, source, count, kinds):
    def body(x):
        tile = load(x)
        asc.abs(tile[target:], tile[source:], count)

    assert kinds_of(body, ramp(256)) == kinds


class TestCopiesOnOnePipe:
    @staticmethod
    def loads(*offsets, then=lambda tile: asc.abs(tile, tile, 16)):
        def body(x):
            tile = scratch(asc.float32, 16)
            for offset in offsets:
                if offset is None:
                    asc.pipe_barrier(asc.PipeID.PIPE_MTE2)
                else:
                    asc.data_copy(tile, x[offset:], 16)
            drain()
            then(tile)

        return body

    @pytest.mark.parametrize("timing_only", [False, True])
    @pytest.mark.parametrize(
        ("offsets", "kinds"),
        [
            ((0, 16), ["race"]),
            ((0, 0), []),
            ((0, None, 16), []),
            ((0, 16, 16), ["race"]),  # the first may still land last
            ((0, 16, None, 16), []),
        ],
    )
    def test_race_unless_identical_or_ordered(self, offsets, kinds, timing_only):
        assert kinds_of(self.loads(*offsets), ramp(32), timing_only=timing_only) == kinds

    def test_do_not_race_if_nobody_reads_the_result(self):
        def refill(halves):
            def then(tile):
                for offset in halves:
                    asc.duplicate(tile[offset:], 0, 8)
                asc.abs(tile, tile, 16)

            return self.loads(0, 16, then=then)

        assert kinds_of(self.loads(0, 16, then=lambda tile: None), ramp(32)) == []
        assert kinds_of(refill([0, 8]), ramp(32)) == []
        assert kinds_of(refill([0]), ramp(32)) == ["race"]

    @pytest.mark.parametrize(("source", "kinds"), [(4, []), (3, ["race"])])
    def test_a_tail_that_backs_off_is_harmless_if_it_agrees(self, source, kinds):
        def body(x, y):
            head, tail = load(x, 8), load(x[source:], 8)
            asc.data_copy(y, head, 8)
            asc.data_copy(y[4:], tail, 8)

        assert kinds_of(body, ramp(12), zeros(12)) == kinds

    @pytest.mark.parametrize("repeated", [None, 0, 150])
    def test_many_unordered_stores_are_not_compared_pair_by_pair(self, repeated, monkeypatch):
        columns, overlap, calls = 200, Region.overlap, []
        monkeypatch.setattr(Region, "overlap", lambda *pair: calls.append(0) or overlap(*pair))

        def body(x, y):
            tile, bursts = load(x), asc.DataCopyParams(2, 1, 0, columns - 1)
            for column in range(columns):
                asc.data_copy(y[column * 8 :], tile, bursts)
            if repeated is not None:
                asc.data_copy(y[repeated * 8 :], tile[8:], 8)

        kinds = kinds_of(body, ramp(16), zeros(columns * 16))
        assert kinds == ([] if repeated is None else ["race"])
        assert len(calls) < 5 * columns


class TestAtomics:
    @pytest.mark.parametrize(
        ("mode", "expected"),
        [(asc.set_atomic_add, 2 + 2 * 10), (asc.set_atomic_max, 4), (asc.set_atomic_min, 1)],
    )
    def test_commute_within_a_core_and_between_cores(self, mode, expected):
        def body(y):
            tile = scratch(asc.float32, 8)
            asc.duplicate(tile, asc.get_block_idx() + 1, 8)
            flag("V_MTE3")
            mode()
            asc.data_copy(y, tile, 8)
            asc.data_copy(y, tile, 8)
            asc.set_atomic_none()

        y = np.full(8, 2, np.float32)
        assert launch(body, y, cores=4).findings == []
        assert y.tolist() == [expected] * 8

    @pytest.mark.parametrize("other", [asc.set_atomic_none, asc.set_atomic_max])
    @pytest.mark.parametrize("cores", [1, 2])
    def test_race_with_any_other_write(self, other, cores):
        def body(x, y):
            tile = load(x)
            for mode in (asc.set_atomic_add, other)[asc.get_block_idx() :: cores]:
                mode()
                asc.data_copy(y, tile, 8)
            asc.set_atomic_none()

        assert kinds_of(body, ramp(8), -ramp(8) / 2, cores=cores) == ["race"]

    @pytest.mark.parametrize(
        ("dtypes", "kinds"),
        [
            (("float32", "int32"), ["race"]),
            (("int32", "int16"), ["race"]),
            (("float16", "bfloat16"), ["race"]),
            (("int32", "int32", "float32", "int32"), ["race"]),
            (("int32", "uint32"), []),  # which add alike
        ],
    )
    @pytest.mark.parametrize("cores", [1, 2])
    def test_commute_only_within_a_type(self, dtypes, kinds, cores):
        def body(x, y):
            tile = load(x)
            for name in dtypes[asc.get_block_idx() :: cores]:
                dtype = getattr(asc, name)
                asc.set_atomic_add(asc.int32 if dtype is asc.uint32 else dtype)
                target, source = y.reinterpret_cast(dtype), tile.reinterpret_cast(dtype)
                asc.data_copy(target, source, 32 // dtype.sizeof())
            asc.set_atomic_none()

        findings = findings_of(body, ramp(8), ramp(8), cores=cores)
        assert sorted({each.kind for each in findings}) == kinds
        assert all("same operation and type" in each.remedy for each in findings)


class TestBetweenCores:
    @staticmethod
    def exchange(between):
        def body(x, y):
            core = asc.get_block_idx()
            store(y[core * 8 :], load(x), 8)
            between()
            load(y[(core + 1) % 8 * 8 :], 8)

        return body

    def test_only_sync_all_orders_them(self):
        [finding] = findings_of(self.exchange(drain), ramp(8), zeros(64), cores=8)
        assert (finding.kind, finding.count, finding.buffer) == ("race", 8, "GM buffer b")
        assert "sync_all" in finding.remedy
        assert kinds_of(self.exchange(asc.sync_all), ramp(8), zeros(64), cores=8) == []

    def test_arguments_that_alias_are_one_memory(self):
        def body(x, y):
            offset = asc.get_block_idx() * 8
            store(y[offset:], load(x[offset:], 8), 8)

        array = ramp(24)
        assert kinds_of(body, array, array, cores=2) == []
        assert kinds_of(body, array, array[8:], cores=2) == ["race"]

    @pytest.mark.parametrize(("element", "kinds"), [(0, ["race"]), (5, ["race"]), (12, [])])
    def test_a_read_races_with_each_scalar_store_of_a_line(self, element, kinds):
        def body(y):
            if asc.get_block_idx():
                load(y[element:], 1)
            else:
                for index in range(8):
                    y.set_value(index, 1)

        assert kinds_of(body, zeros(16), cores=2) == kinds


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize(("cleaned", "kinds"), [(None, ["race"]), (16, ["race"]), (0, [])])
def test_a_scalar_store_stays_in_its_cache_until_that_line_is_cleaned(cores, cleaned, kinds):
    def body(y):
        if asc.get_block_idx() == 0:
            y.set_value(1, 7)
            if cleaned is not None:
                asc.data_cache_clean_and_invalid(asc.CacheLine.SINGLE_CACHE_LINE, y[cleaned:])
        asc.sync_all()
        if asc.get_block_idx() == cores - 1:
            load(y, 8)

    findings = findings_of(body, zeros(32), cores=cores)
    assert [finding.kind for finding in findings] == kinds
    assert all("data_cache_clean_and_invalid" in finding.remedy for finding in findings)
