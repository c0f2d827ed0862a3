"""The spelling of people's and variants' names."""

import os
import unicodedata

PLAIN = "plain"


def person_name(text: str) -> str:
    """macOS and Windows spell accents differently, and a name must not depend on that."""
    return unicodedata.normalize("NFC", os.fsencode(text).decode(errors="backslashreplace")).strip()


def variant_name(text: str) -> str:
    return "+".join(sorted(part.strip() for part in person_name(text).casefold().split("+"))) or PLAIN
