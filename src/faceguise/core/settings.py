"""The base of every block in `params.yaml`."""

from typing import Any, ClassVar, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, model_validator


class Settings(BaseModel):
    """Immutable and strict: a misspelt key is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    # Named sets of values that a `preset` field selects. Keys written beside it win.
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {}

    @model_validator(mode="before")
    @classmethod
    def _tidy_and_fill_from_preset(cls, given: Any) -> Any:
        if given is None:  # a block with nothing under it
            return {}
        if not isinstance(given, dict):
            return given
        keywords = {name for name, field in cls.model_fields.items() if _is_keyword(field.annotation)}
        given = {k: v.casefold() if k in keywords and isinstance(v, str) else v for k, v in given.items()}
        return cls.PRESETS.get(str(given.get("preset")), {}) | given


def _is_keyword(annotation: Any) -> bool:
    """One of a few fixed words, whose letter case can't matter."""
    return any(get_origin(part) is Literal for part in (annotation, *get_args(annotation)))
