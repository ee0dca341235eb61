"""Softmax and RMS normalisation where one vector function loops over the rows of a tile."""

import pytest

import perfmodel

pytestmark = pytest.mark.parametrize("kernel", ["softmax", "rms_norm"])


def run(kernel, rows, columns, **knobs):
    shapes = [(rows, columns), (columns,)][: 1 + (kernel == "rms_norm")]
    return perfmodel.run(kernel, shapes=shapes, cores=1, **knobs)


@pytest.mark.parametrize("columns", [2, 17, 128, 129, 192, 520, 4097, 8200, 16384, 16385])
def test_every_way_of_folding_a_row(kernel, columns):
    result = run(kernel, 2, columns, buffer_num=1)
    assert result.correct, result.mismatch
    assert not result.findings


def test_the_functions_of_a_tile_do_not_grow_with_its_rows(kernel):
    traces = [run(kernel, rows, 256, timing_only=True).trace for rows in (2, 20)]
    assert [(trace["pipe"] == "V").sum() for trace in traces] == [3, 3]
