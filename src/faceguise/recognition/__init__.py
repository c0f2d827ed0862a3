"""Classifiers, embedders and galleries."""
