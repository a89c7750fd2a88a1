"""`mps` and `xpu`: PyTorch's devices that are never here, as scripts ask after them."""


def is_available() -> bool:
    return False


def device_count() -> int:
    return 0


def manual_seed(seed: int) -> None:
    """There is no device to seed."""


def empty_cache() -> None:
    """There is no memory to give back."""


manual_seed_all = manual_seed
