"""PyTorch's `SummaryWriter`, which here writes a run for the dashboard."""

from rushlight.utils.tensorboard.writer import SummaryWriter

__all__ = ["SummaryWriter"]
