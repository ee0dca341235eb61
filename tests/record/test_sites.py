"""A front end in another language states its own source lines."""

import pytest
from workbench import findings_of, launch, ramp, scratch

import perfmodel
from perfmodel import asc
from perfmodel.record.recorder import current


def stated(source, count=64):
    current().site = "add.cpp", 10
    tile = scratch(source.dtype, 64)
    asc.data_copy(tile, source, 64)
    current().site = "add.cpp", 11
    asc.abs(tile, tile, count)


def test_the_trace_and_the_findings_have_the_stated_lines():
    result = launch(stated, ramp(64), timing_only=True)
    assert list(result.trace["source"]) == ["add.cpp:10", "add.cpp:11"]
    [race] = findings_of(stated, ramp(64))
    assert race.sites == (("add.cpp", 10), ("add.cpp", 11))


def test_so_has_a_refusal():
    with pytest.raises(perfmodel.Error, match=r"add\.cpp:11"):
        launch(lambda source: stated(source, -1), ramp(64))
