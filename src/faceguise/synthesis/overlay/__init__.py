"""Masks, glasses and scarves drawn from five landmarks, with no training."""

from faceguise.synthesis.overlay.render import Overlay

__all__ = ["Overlay"]
