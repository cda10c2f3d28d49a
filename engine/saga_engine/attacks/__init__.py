"""Attacks on mesh autoencoders: a space of perturbations, loss terms, a goal and a solver."""
