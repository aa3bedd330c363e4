"""The roles whose text is about the user, beside the user's own."""

from rawrag.messages import kind_of

EXTRACTED = "fact"  # by another memory, if its metadata names one
CUSTOM_INSTRUCTIONS = "custom_instructions"  # that the user gave to another assistant


def is_personal(role: str) -> bool:
    return kind_of(role) == "user" or role in (EXTRACTED, CUSTOM_INSTRUCTIONS)
