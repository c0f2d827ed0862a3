"""Our own generator: one small network that learns many variants, and paints only what they change."""

from faceguise.synthesis.methods.composite.training import Composite

__all__ = ["Composite"]
