"""Scalar accesses to GM: lines that go stale, and the store that the compiler does not order."""

import random

import pytest
from workbench import (
    A2,
    A5,
    copy_exactly,
    drain,
    findings_of,
    flag,
    kinds_of,
    load,
    ramp,
    scratch,
    store,
    zeros,
)

from perfmodel import asc

F32, LINE, TARGET = asc.float32, asc.CacheLine.SINGLE_CACHE_LINE, asc.DcciDst


def run(steps, **settings):
    """Return the findings of steps such as ``"get 0; copy 8; drain"``, on a table of two lines."""

    def body(x, table):
        tile = load(x)
        for step in steps.split("; "):
            name, *places = step.split()
            place = int(places[0]) if places else 0
            {
                "get": lambda at: table.get_value(at),
                "set": lambda at: table.set_value(at, 5),
                "copy": lambda at: asc.data_copy(table[at:], tile, 8),
                "word": lambda at: copy_exactly(table[at:], tile, 1),
                "load": lambda at: asc.data_copy(scratch(F32, 8), table[at:], 8),
                "clean": lambda at: asc.data_cache_clean_and_invalid(LINE, table[at:]),
                "drain": lambda _: drain(),
                "flag": lambda _: flag("MTE3_S"),
            }[name](place)

    return findings_of(body, ramp(8), zeros(32), **settings)


@pytest.mark.parametrize(
    ("faulty", "mended", "words"),
    [
        ("get 0; copy 0; drain; get 0", "get 0; copy 0; drain; clean 0; get 0", "may hold"),
        ("get 0; copy 8; drain; get 9", "get 0; copy 8; drain; get 1", "may hold"),
        ("get 0; copy 8; clean 16; get 9", "get 0; copy 16; get 17", "may hold"),
        ("copy 8; get 0; get 9", "copy 8; get 9; get 0; get 10", "may hold"),
        ("get 9; copy 0; drain; set 0", "get 9; copy 0; drain; clean 0; set 0", "writes back"),
        ("get 0; word 1; drain; set 2", "get 0; word 1; drain; set 1", "writes back"),
        ("set 0; copy 8", "set 0; clean 0; copy 8", "writes back"),
        ("copy 8; set 0", "copy 16; set 0", "writes back"),
        ("copy 0; set 0", "copy 0; flag; set 0", "compiler puts no flag"),
        ("load 0; set 0", "load 0; drain; set 0", "compiler puts no flag"),
    ],
)
def test_on_one_core(faulty, mended, words):
    [finding] = run(faulty)
    assert (finding.kind, finding.count) == ("race", 1)
    assert words in finding.message
    assert run(mended) == []


def test_the_compilers_flag_counts_however_old_the_copy_is():
    def body(x):
        tile, other = scratch(F32, 8), scratch(F32, 8)
        mine = x[asc.get_block_idx() * 16 :]
        asc.data_copy(tile, mine, 8)
        for _ in range(120):
            asc.duplicate(other, 0, 8)
        mine.set_value(0, tile.get_value(1))

    assert findings_of(body, ramp(32), cores=2) == []


@pytest.mark.parametrize("by_copy", [True, False])
@pytest.mark.parametrize(
    "use", [lambda table: table.get_value(0), lambda table: table.set_value(9, 1)]
)
def test_another_cores_write_needs_an_invalidation(by_copy, use):
    def kernel(reads_before, invalidates):
        def body(x, table):
            if asc.get_block_idx() and reads_before:
                table.get_value(15)
            asc.sync_all()
            if not asc.get_block_idx():
                store(table, load(x), 8) if by_copy else table.set_value(0, 1)
                asc.data_cache_clean_and_invalid(LINE, table)
            asc.sync_all()
            if asc.get_block_idx():
                if invalidates:
                    asc.data_cache_clean_and_invalid(LINE, table)
                use(table)

        return findings_of(body, ramp(8), zeros(16), cores=2)

    [finding] = kernel(reads_before=True, invalidates=False)
    assert "scalar cache" in finding.message
    assert len(finding.sites) == 3
    assert kernel(reads_before=True, invalidates=True) == []
    assert kernel(reads_before=False, invalidates=False) == []


@pytest.mark.parametrize(
    ("target", "hw", "kinds"),
    [
        (TARGET.CACHELINE_OUT, A2, []),
        (TARGET.CACHELINE_ALL, A2, []),
        (TARGET.CACHELINE_UB, A2, ["race"]),
        (TARGET.CACHELINE_ATOMIC, A2, ["illegal"]),
        (TARGET.CACHELINE_ATOMIC, A5, []),
    ],
)
def test_which_targets_clean_gm(target, hw, kinds):
    def body(y):
        y.set_value(0, 1)
        asc.data_cache_clean_and_invalid(LINE, target, y)
        load(y)

    assert kinds_of(body, zeros(8), hw=hw) == kinds


def goes_wrong(steps):
    """Play steps on a cache of whole lines beside a coherent memory, with a new value each time."""
    coherent, memory, cache, dirty = [0] * 32, [0] * 32, {}, set()
    is_wrong = False
    for value, (name, place) in enumerate([*steps, ("clean", 0), ("clean", 16)], 1):
        line, start = place // 16, place // 16 * 16
        if name in ("get", "set"):
            words = cache.setdefault(line, memory[start : start + 16])
            if name == "set":
                coherent[place] = words[place - start] = value
                dirty.add(place)
            is_wrong |= words[place - start] != coherent[place]
        elif name == "word":
            is_wrong |= place in dirty  # which of the two lands last is left to chance
            coherent[place] = memory[place] = value
        elif words := cache.pop(line, None):
            if stored := dirty & set(range(start, start + 16)):
                memory[start : start + 16] = words
                is_wrong |= words != coherent[start : start + 16]
            dirty -= stored
    return is_wrong


def test_findings_agree_with_a_cache_that_is_played_through():
    chance, outcomes = random.Random(7), []
    for _ in range(120):
        names = chance.choices(["get", "set", "word", "clean"], k=6)
        steps = [(name, chance.choice([0, 1, 2, 16])) for name in names]
        text = "; drain; ".join(f"{name} {place}" for name, place in steps)
        outcomes.append(goes_wrong(steps))
        assert bool(run(text)) == outcomes[-1], text
    assert 20 < sum(outcomes) < 100


@pytest.mark.parametrize(("lines_between", "kinds"), [(100, ["race"]), (1100, [])])
def test_a_line_is_gone_once_the_cache_has_been_filled_twice(lines_between, kinds):
    def body(x, table):
        table.get_value(0)
        for line in range(lines_between):
            x.get_value(line * 16)
        store(table, load(x, 8))
        table.get_value(0)

    assert kinds_of(body, zeros(1100 * 16), zeros(8)) == kinds
