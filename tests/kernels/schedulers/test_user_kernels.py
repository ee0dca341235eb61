"""The schedulers inside a user's own kernel, and with a user's own parts."""

from dataclasses import dataclass

import numpy as np
import pytest

import perfmodel
from perfmodel import asc, kernels

X, Y = kernels.tensor("x", "float32"), kernels.tensor("y", "float32")
SUM = kernels.BlockBuilder(kernels.Graph([X, Y], [X + Y]), kernels.BlockPolicy(tile_shape=64))


@dataclass(frozen=True)
class Deal:
    block_num: int
    total_length: int


class RoundRobin:
    def split(self, length, cores, policy):
        return Deal(cores, length)

    def segments(self, config, core):
        starts = range(100 * core, config.total_length, 100 * config.block_num)
        return [(start, min(100, config.total_length - start)) for start in starts]


def run(builder, **knobs):
    @perfmodel.operator(reference=np.add, dtype="float32")
    def users_add(target, x, y):
        return builder.launch(target, x, y)

    return perfmodel.run(users_add, shapes=[(250,)], cores=2, **knobs)


@pytest.mark.parametrize("hw", ["ascend950pr", "ascend910b1"])
def test_a_segment_policy_with_its_own_record(hw):
    result = run(kernels.KernelBuilder(SUM, RoundRobin()), hw=hw)
    assert result.correct
    assert result.tiling["totalLength"] == 250
    assert result.tiling["cores"] == [[0, 100, 1, 36], [200, 50, 0, 50], [100, 100, 1, 36]]


def test_both_schedules_can_be_replaced():
    seen = []

    class OneCore(kernels.KernelSchedule):
        def make_schedule_config(self, kernel, target, length):
            return kernels.KernelConfig(tail_num=length)

    class Watched(kernels.BlockSchedule):
        def run(self, config, arguments, segments):
            seen.extend(segments)
            super().run(config, arguments, segments)

    block = kernels.BlockBuilder(SUM.graph, SUM.policy, Watched())
    assert run(kernels.KernelBuilder(block, schedule=OneCore())).correct
    assert seen == [(0, 250)]


def test_a_record_needs_a_block_count():
    class Forgetful(RoundRobin):
        def split(self, length, cores, policy):
            return {"blocks": cores}

    with pytest.raises(perfmodel.Error, match="block_num"):
        run(kernels.KernelBuilder(SUM, Forgetful()))


def test_a_builder_in_a_kernel_takes_a_scalar_by_value():
    factor = kernels.scalar("factor", "float32")
    builder = kernels.KernelBuilder(kernels.BlockBuilder(kernels.Graph([X, factor], [X * factor])))

    @asc.jit
    def kernel(x, out, param):
        builder.run(param, x, 2.5, out)

    @perfmodel.operator(reference=lambda x: x * 2.5, dtype="float32", tolerance=0)
    def scaled(target, x):
        param = builder.configure(target, x.size)
        return perfmodel.Launch(kernel, param.kernel_param.block_num, [x], (param,))

    assert perfmodel.run(scaled, shapes=[(9001,)]).correct


def test_the_builtin_template_in_a_kernel():
    @asc.jit
    def kernel(x, y, out, template):
        template.run(x, y, out)

    @perfmodel.operator(reference=np.add, dtype="float32", tolerance=0)
    def biased(target, x, y):
        template = kernels.BuiltinTemplate(SUM.graph, target, [x, y])
        return perfmodel.Launch(kernel, template.block_num, [x], (template,))

    assert perfmodel.run(biased, shapes=[(30, 50), (50,)]).correct


def test_the_vector_scheduler_calls_back_for_each_piece():
    pieces = []
    scheduler = kernels.VectorScheduler(203, 2, 1, 2, itemsize=2, ub_bytes=128)

    @asc.jit
    def kernel():
        offset = scheduler.offset(asc.get_block_idx())
        scheduler.run(lambda start, length: pieces.append((offset + start, length)))

    kernel[2]()
    starts = [0, 32, 64, 85, 101, 133, 165, 187]
    assert pieces == list(zip(starts, [32, 32, 32, 16] * 2, strict=True))
