"""Batched optimisers that know nothing of meshes. Points are (P, N): one row per independent problem."""
