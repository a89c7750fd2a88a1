"""Export a model to ONNX.

    model ─trace at many sizes─▶ steps ─fit─▶ steps whose sizes are formulas ─translate─▶ graph

Only the last stage imports the `onnx` package.
"""

from rushlight.onnx._errors import OnnxExporterError
from rushlight.onnx._export import OperatorExportTypes, TrainingMode, export
from rushlight.onnx._program import ONNXProgram
from rushlight.onnx._tracing import is_in_onnx_export

__all__ = [
    "ONNXProgram",
    "OnnxExporterError",
    "OperatorExportTypes",
    "TrainingMode",
    "export",
    "is_in_onnx_export",
]
