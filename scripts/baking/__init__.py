"""Makers of the embedded shape models; `scripts/bake_assets.py` runs them."""
