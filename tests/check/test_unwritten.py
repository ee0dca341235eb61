import pytest
from workbench import (
    copy_exactly,
    drain,
    findings_of,
    global_tensor,
    kinds_of,
    load,
    ramp,
    scratch,
    store,
    zeros,
)

import perfmodel
from perfmodel import asc

F32 = asc.float32


def half_loaded(x):
    """Return 64 elements of which only the first 20 have been written."""
    tile = scratch(F32, 64, "partial")
    asc.data_copy_pad(tile, x, asc.DataCopyExtParams(1, 80), asc.DataCopyPadParams(False, 0, 4))
    drain()
    return tile


def by_arithmetic(result, tile):
    asc.exp(result, tile, 64)
    asc.add(result, result, tile, 64)


def by_a_copy(result, tile):
    asc.data_copy(result, tile, 64)


def by_a_mask(result, tile):
    bits = scratch(asc.uint8, 32)
    asc.compare_scalar(bits, tile, 3, asc.CMPMODE.LT, 64)
    asc.bitwise_not(bits, bits, 8)
    asc.duplicate(result, 1, 64)
    asc.select(result, bits, result, 0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 64)


def by_a_fused_function(result, tile):
    asc.vf_call(
        lambda: asc.reg.store_align(result, asc.reg.abs(asc.reg.load_align(tile))), count=64
    )


def by_a_cast(result, tile):
    narrow = scratch(asc.float16, 64)
    asc.cast(narrow, tile, asc.RoundMode.CAST_RINT, 64)
    asc.cast(result, narrow, asc.RoundMode.CAST_NONE, 64)


@pytest.mark.parametrize("timing_only", [False, True])
@pytest.mark.parametrize(
    "route", [by_arithmetic, by_a_copy, by_a_mask, by_a_fused_function, by_a_cast]
)
def test_stale_lanes_matter_only_once_they_are_copied_out(route, timing_only):
    def body(x, y):
        result = scratch(F32, 64)
        route(result, half_loaded(x))
        store(y, result)

    assert findings_of(body, ramp(20), zeros(20), timing_only=timing_only) == []
    [finding] = findings_of(body, ramp(20), zeros(21), timing_only=timing_only)
    assert (finding.kind, finding.buffer) == ("uninitialized", "UB buffer partial")
    assert finding.byte_range == (80, 256)
    assert len(finding.sites) == 2


@pytest.mark.parametrize(("kept", "kinds"), [(20, []), (21, ["uninitialized"])])
def test_select_can_discard_stale_lanes(kept, kinds):
    def body(x, y):
        tile, index, bits = half_loaded(x), scratch(F32, 64), scratch(asc.uint8, 32)
        asc.create_vec_index(index, 0, 64)
        asc.compare_scalar(bits, index, kept, asc.CMPMODE.LT, 64)
        asc.select(tile, bits, tile, 0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 64)
        store(y, tile)

    assert kinds_of(body, ramp(20), zeros(64)) == kinds


@pytest.mark.parametrize(("element", "kinds"), [(19, []), (20, ["uninitialized"])])
def test_gather_and_get_value_take_single_elements(element, kinds):
    def gathers(x, y):
        offsets, result = scratch(asc.uint32, 8), scratch(F32, 8)
        asc.duplicate(offsets, element * 4, 8)
        asc.gather(result, half_loaded(x), offsets, 0, 8)
        store(y, result)

    assert kinds_of(gathers, ramp(20), zeros(8)) == kinds
    assert kinds_of(lambda x: half_loaded(x).get_value(element), ramp(20)) == kinds


def test_junk_in_an_output_is_forgiven_once_overwritten():
    def body(x, y):
        store(y, half_loaded(x))
        store(y[20:], load(x), 4)

    assert kinds_of(body, ramp(20), zeros(24)) == []
    assert kinds_of(body, ramp(20), zeros(25)) == ["uninitialized"]


def findings_of_operator(body, **launch):
    @asc.jit
    def kernel(*addresses):
        body(*(global_tensor(each.reinterpret_cast(F32)) for each in addresses))

    @perfmodel.operator(dtype="float32")
    def operator(target, x):
        return perfmodel.Launch(kernel, 1, [x], **launch)

    return perfmodel.run(operator, shapes=[(20,)], check="warn").findings


def test_an_output_element_that_nobody_wrote():
    [finding] = findings_of_operator(lambda x, y: store(y, load(x), 17))
    assert (finding.kind, finding.byte_range) == ("uninitialized", (68, 80))
    assert findings_of_operator(lambda x, y: store(y, load(x), 17), zeroed=True) == []


def test_a_workspace_must_be_written_before_it_is_read():
    def through(count):
        def body(x, y, workspace):
            store(workspace, load(x), count)
            drain()
            store(y, load(workspace))

        return body

    assert findings_of_operator(through(20), workspace=80) == []
    [finding] = findings_of_operator(through(19), workspace=80)
    assert (finding.kind, finding.buffer) == ("uninitialized", "GM buffer workspace")


def test_an_atomic_add_needs_a_zeroed_output():
    def body(x, y):
        tile = load(x)
        asc.set_atomic_add()
        copy_exactly(y, tile, 20)
        asc.set_atomic_none()

    [finding] = findings_of_operator(body)
    assert "zeroed=True" in finding.remedy
    assert findings_of_operator(body, zeroed=True) == []
