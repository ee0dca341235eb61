"""Blocks that repeat a faultless block's rows are checked less, but no fault may hide in that."""

import pytest
from workbench import drain, findings_of, flag, ramp, scratch, zeros

from perfmodel import asc


def copying(fault):
    def body(x, y):
        block, tile, other = (
            asc.get_block_idx(),
            scratch(x.dtype, 64),
            scratch(x.dtype, 64, "other"),
        )
        strays = fault if block == 2 else None
        for turn in range(4):
            start = (block * 4 + turn) * 64
            asc.data_copy(tile, x[start:], 64)
            if (strays, turn) != ("no flag", 3):
                flag("MTE2_MTE3")
            source = other if (strays, turn) == ("unwritten", 3) else tile
            asc.data_copy(y[0 if strays == "same place" else start :], source, 64)
            drain()

    return findings_of(body, ramp(768), zeros(768), cores=3)


def test_alike_blocks_are_clean():
    assert copying(None) == []


@pytest.mark.parametrize(
    ("fault", "kind"), [("no flag", "race"), ("unwritten", "uninitialized"), ("same place", "race")]
)
def test_a_fault_of_the_last_block_alone_is_found(fault, kind):
    assert [each.kind for each in copying(fault)] == [kind]


@pytest.mark.parametrize(("stored", "kinds"), [(32, []), (64, ["uninitialized"])])
def test_unwritten_lanes_that_alike_blocks_only_computed_on_are_still_known(stored, kinds):
    def body(x, y):
        block, tile, sums = asc.get_block_idx(), scratch(x.dtype, 64), scratch(x.dtype, 64, "sums")
        asc.data_copy(tile, x[block * 64 :], 32)
        drain()
        asc.add(sums, tile, tile, 64)
        drain()
        asc.data_copy(y[block * 64 :], sums, stored if block == 2 else 32)

    assert [each.kind for each in findings_of(body, ramp(192), zeros(192), cores=3)] == kinds


def test_reads_of_a_read_only_array_still_bring_junk_padding():
    def body(x, y):
        block, tile = asc.get_block_idx(), scratch(x.dtype, 8)
        padding = asc.DataCopyPadExtParams(x.dtype, is_pad=block != 2, right_padding=4)
        asc.data_copy_pad(tile, x, asc.DataCopyExtParams(1, 16), padding)
        drain()
        asc.data_copy(y[block * 8 :], tile, 8)

    source = ramp(8)
    source.flags.writeable = False
    found = findings_of(body, source, zeros(24), cores=3)
    assert [(each.kind, each.core) for each in found] == [("uninitialized", 2)]
