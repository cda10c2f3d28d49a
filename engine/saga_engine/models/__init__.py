"""Autoencoders, classifiers and their training."""
