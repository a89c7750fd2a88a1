"""Export a model, and compare what ONNX Runtime makes of the file with the model itself."""

import numpy as np
import onnxruntime

import rushlight as rl
from rushlight import trees


def session_of(program, saved_as=""):
    """The graph is saved as the runtime has optimised it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.optimized_model_filepath = str(saved_as)
    return onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options)


def tensors_of(tree):
    leaves = []
    trees.flatten(tree, leaves)
    return [each for each in leaves if isinstance(each, rl.Tensor)]


def assert_agrees(program, model, *calls):
    """Each call is a tuple of arguments."""
    session = session_of(program)
    for args in calls:
        arrays = [each.detach().cpu().clone().numpy() for each in tensors_of(args)]
        names = [each.name for each in session.get_inputs()]
        found = session.run(None, dict(zip(names, arrays, strict=True)))
        for ours, wanted in zip(found, tensors_of(model(*args)), strict=True):
            wanted = wanted.detach().cpu().numpy()
            np.testing.assert_allclose(ours, wanted, rtol=1e-4, atol=2e-5, strict=True)


def ops_of(program):
    return {node.op_type for node in program.model_proto.graph.node}
