"""The networks that judge an attack: who a shape is, and whether it was tampered with."""
