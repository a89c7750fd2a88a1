"""Why a model cannot be exported."""


class OnnxExporterError(RuntimeError):
    """No ONNX graph could be made that does what the model does."""


class NotDynamicError(OnnxExporterError):
    """The graph would be wrong at some size of a dynamic axis."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"onnx.export: {reason}. Keep that axis static, or give the sizes for which the file "
            "is meant, as in dynamic_shapes=({0: export.Dim('n', min=2, max=64)},)"
        )
