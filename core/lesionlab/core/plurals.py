"""Counts in sentences."""

SINGULAR_VERBS = {"are": "is", "have": "has", "were": "was", "await": "awaits"}


def counted(count: int, thing: str, verb: str | None = None) -> str:
    """Such as "1 image is" or "2 images are", from the plural `verb`."""
    if count == 1:
        return f"1 {thing} {SINGULAR_VERBS[verb]}" if verb else f"1 {thing}"
    return f"{count:,} {thing}s {verb}" if verb else f"{count:,} {thing}s"
