"""Replaces itself with Rushlight's `torchvision`."""

from rushlight._alias.installing import replace

replace(__name__)
