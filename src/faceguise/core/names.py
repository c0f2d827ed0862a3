"""The spelling of people's and variants' names."""

import unicodedata

PLAIN = "plain"


def person_name(text: str) -> str:
    """macOS and Windows spell accents differently, and web pages spaces. A name must not depend on that."""
    printable = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return " ".join(unicodedata.normalize("NFC", printable).split())


def variant_name(text: str) -> str:
    return "+".join(sorted(part.strip() for part in person_name(text).casefold().split("+"))) or PLAIN
