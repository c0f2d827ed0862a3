"""A block under `sweeps` in `params.yaml`."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from faceguise.core.settings import Settings


class Range(Settings):
    """Whole numbers at both ends make an integer parameter."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must not exceed high, and must be above 0 on a log scale")
        return self


class SweepSettings(Settings):
    """Its key is the method to tune, `recogniser` or `adapt`."""

    objective: Literal["kid", "accuracy", "pareto"] = Field("kid", description="`pareto` trades quality against GMac")
    space: dict[str, list[Any] | Range] = Field(min_length=1, description="A list of choices, or low, high and log")
    most_gmac: float | None = Field(None, gt=0, description="Costlier settings can't win")
    trials: int = Field(20, ge=1, description="Trials in all, over every worker and restart")
    prune: bool = Field(True, description="Stop trials that fall behind")
    arm: str | None = Field(None, description="The arm that a recogniser is tuned on; the recommended one if unset")
