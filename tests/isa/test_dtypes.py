import pickle

import ml_dtypes
import numpy as np
import pytest

from perfmodel import Error
from perfmodel.isa import dtypes


@pytest.mark.parametrize("spelling", ["bf16", "BFloat16", "torch.bfloat16", ml_dtypes.bfloat16])
def test_every_spelling_gives_the_one_instance(spelling):
    assert dtypes.as_dtype(spelling) is dtypes.bfloat16


def test_identity_survives_the_trip_to_a_worker():
    assert pickle.loads(pickle.dumps(dtypes.as_dtype(np.int16))) is dtypes.int16


def test_an_unknown_type_names_the_nearest():
    with pytest.raises(Error, match="nearest is 'float16'"):
        dtypes.as_dtype("flaot16")
