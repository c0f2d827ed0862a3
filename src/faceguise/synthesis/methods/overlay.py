"""Variants drawn from landmarks, with no training."""

from pydantic import Field

from faceguise.synthesis.method import Method
from faceguise.synthesis.overlay import Look, Overlay
from faceguise.synthesis.painter import Painter


class OverlayMethod(Method):
    looks: dict[str, Look] = Field({}, description="By variant: a colour and a pattern, or your own picture of it")

    def painters(self) -> list[Painter]:
        return [Overlay(self.looks)]
