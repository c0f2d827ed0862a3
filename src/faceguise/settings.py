"""The base of every block in `params.yaml`."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator


class Settings(BaseModel):
    """Immutable and strict: a misspelt key is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    # Named sets of values that a `preset` field selects. Keys written beside it win.
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {}

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, given: Any) -> Any:
        if given is None:  # a block with nothing under it
            return {}
        if isinstance(given, dict) and isinstance(given.get("preset"), str):
            return cls.PRESETS.get(given["preset"], {}) | given
        return given
