"""Immutable values and the primitives that make them. Nothing here knows of a device."""
