"""The DVC pipeline: its stages, and the commands that run it or take its results away."""
