"""Where scripts look for the default collation."""

from rushlight.utils.data._collation import default_collate, default_convert

__all__ = ["default_collate", "default_convert"]
