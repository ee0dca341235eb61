"""Time TileSim, the nearest peer, on a tiled float16 add over 48 cores of a 910B1.

Runs in the peer's own environment: ``python peer.py ELEMENTS TILE``. Imports are not timed.
"""
# ruff: noqa: C408, E402

import importlib.util
import json
import resource
import sys
import time

ROOT = importlib.util.find_spec("tilesim").submodule_search_locations[0]
sys.path.insert(0, ROOT)

from api.operator_api.op_latency_predict import init
from core.common import DType, MemLoc
from core.common.backend_config import MutexComponents, OptimConfig, TaskIndexConfig
from core.common.entity import CoreUnit
from core.frontend.dsl.grammar.kernel import T
from core.frontend.dsl.grammar.tensor import Tensor
from core.pipeline.tilesim_eng.eng_operator import EngineeringOperator

init()
elements, tile = map(int, sys.argv[1:3])
R, C, dt = T.define_symbol(3)


def add(
    x: Tensor(shape=[R, C], dtype=dt, mem_loc=MemLoc.GM),
    y: Tensor(shape=[R, C], dtype=dt, mem_loc=MemLoc.GM),
    z: Tensor(shape=[R, C], dtype=dt, mem_loc=MemLoc.GM),
    tr=None,
):
    tiles = T.ceil(R / tr)
    with T.Task(name="add_task", range=[tiles]) as ([i]):
        xu = Tensor(shape=[tr, C], dtype=dt, mem_loc=MemLoc.UB)
        yu = Tensor(shape=[tr, C], dtype=dt, mem_loc=MemLoc.UB)
        zu = Tensor(shape=[tr, C], dtype=dt, mem_loc=MemLoc.UB)
        T.TileOp.copy(xu, x[i * tr : (i + 1) * tr, 0:C])
        T.TileOp.copy(yu, y[i * tr : (i + 1) * tr, 0:C])
        T.TileOp.add(zu, xu, yu)
        T.TileOp.copy(z[i * tr : (i + 1) * tr, 0:C], zu)


class Add(EngineeringOperator):
    operator_dsl = property(lambda self: add)

    def _input_check(self):
        pass

    def _dynamic_shape_assign(self):
        return {"R": elements // tile, "C": tile, "dt": DType.FP16}

    def _set_optim_config(self):
        return OptimConfig(self.optim_type, [{"tr": 1}], {"add_task": [TaskIndexConfig("i", 0, 1)]})

    def _set_eval_config(self):
        config = super()._set_eval_config()
        # TileSim has no buffer count; overlapping its copy pipes is nearest to two buffers.
        config.pipe_exclusive_config = MutexComponents(CoreUnit.AIV_MTE2, [])
        return config


shape = [elements // tile, tile]
request = dict(
    op_name="Add",
    input_shapes=[shape] * 2,
    output_shapes=[shape],
    input_precision=["FP16"] * 2,
    output_precision=["FP16"],
    input_dtypes=["FP16"] * 2,
    output_dtypes=["FP16"],
    core_num=48,
    aic_core_num=24,
    aiv_core_num=48,
    backend_type="theo",
    extra_param={"enable_fit": False},
    accelerator=ROOT + "/core/config/arc_config/910B1/910B1.yaml",
)
start = time.process_time()
result = Add(Add.op_input_convert(request)).run()
seconds = time.process_time() - start
print(
    json.dumps({"seconds": seconds, "peak_kb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss})
)
