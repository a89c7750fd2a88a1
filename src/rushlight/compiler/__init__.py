"""From a program to a schedule of kernel launches whose extents are still symbols.

`expand` decomposes, `lower` lays out, `fuse` merges loop nests, `memory` places buffers,
`loop_order` orders each nest's loops and `kernels` describes what is left for a back end to
generate. `schedule` runs them in turn, and `schedule_cache` keeps the result.
"""
