"""Our own generator. It lifts add-ons from examples to fit them to new faces, and repaints what can't be lifted."""

from faceguise.synthesis.methods.composite.method import Composite

__all__ = ["Composite"]
