"""Compare what a script gives under Rushlight and under PyTorch."""

import io

import numpy as np
import torch

import rushlight as rl


def assert_same(ours, theirs):
    if isinstance(theirs, torch.Tensor | rl.Tensor):
        a, b = (each.detach().to_dense().cpu().numpy() for each in (ours, theirs))
        tolerance = 1e-12 if b.dtype == np.float64 else 1e-5
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance / 10, strict=True)
    elif isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_same(list(ours.values()), list(theirs.values()))
    elif isinstance(theirs, float):
        np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-14)
    elif isinstance(theirs, list | tuple):
        for a, b in zip(ours, theirs, strict=True):
            assert_same(a, b)
    else:
        assert ours == theirs


def assert_agree(script):
    with torch.sparse.check_sparse_tensor_invariants(False):
        assert_same(script(rl), script(torch))


def carried_over(value, source, target):
    """What `target` loads from the file that `source` saves."""
    source.save(value, file := io.BytesIO())
    return target.load(io.BytesIO(file.getvalue()))
