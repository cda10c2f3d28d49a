"""The engine's version, which the add-on shares."""

__version__ = "0.1.0"
