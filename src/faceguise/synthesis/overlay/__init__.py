"""Masks, glasses, scarves, caps and beards drawn from five landmarks, with no training."""

from faceguise.synthesis.overlay.looks import Look
from faceguise.synthesis.overlay.render import Overlay

__all__ = ["Look", "Overlay"]
