"""Variants drawn from landmarks, with no training."""

from faceguise.synthesis.method import Method
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import Painter


class OverlayMethod(Method):
    def painters(self) -> list[Painter]:
        return [Overlay()]
