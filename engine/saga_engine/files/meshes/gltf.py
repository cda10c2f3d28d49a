"""glTF 2."""
