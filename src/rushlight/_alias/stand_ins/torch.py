"""Replaces itself with Rushlight's `torch`."""

from rushlight._alias.installing import replace

replace(__name__)
