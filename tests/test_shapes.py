"""The kernels' shape annotations are checked while the tests run."""

import jax.numpy as jnp
import numpy as np
import pytest

from treeforge.inducers.forge.soft_tree import SoftTree
from treeforge.inducers.search import bitsets


def test_a_wrong_shape_fails():
    assert bitsets.pack(jnp.ones((2, 32, 3), bool)).shape == (2, 3)
    with pytest.raises(TypeError, match="tests 32 words"):
        bitsets.pack(jnp.ones((2, 33, 3), bool))


def test_fields_that_disagree_fail():
    tree = SoftTree.single_leaf(4)
    assert tree.depth_of(0) == 0
    with pytest.raises(TypeError, match="checking the parameters"):
        tree._replace(labels=np.zeros(2, np.int32)).depth_of(0)
