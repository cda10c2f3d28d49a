"""Meshes, data sets, victims and results on disk."""
