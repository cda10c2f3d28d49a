"""Sparse products and factorisations that run on any torch device."""
