"""The toolkits that PyTorch reports here. Rushlight is built against none."""

cuda: str | None = None
hip: str | None = None
xpu: str | None = None
debug = False
