"""Format the results of operations as lines of text for people to read."""


def count(number: int, noun: str) -> str:
    """Return a number with its noun in the singular or plural, such as "1,024 tiles"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
