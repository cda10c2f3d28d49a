"""Experiments over many pairs, and the report on them."""
