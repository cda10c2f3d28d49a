"""Triangle-mesh geometry.

Functions that users call take vertices as (..., n, 3). Inner loops take *planes*, (3, n, P): coordinates first and
the batch last, so that one sparse product serves a whole batch and every other operation reads contiguous memory.
"""
