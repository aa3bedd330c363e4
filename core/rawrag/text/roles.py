"""What is about the user, though it isn't what they said here."""

from rawrag.messages import kind_of

FACT = "fact"  # extracted by another memory, if its metadata names one
CUSTOM_INSTRUCTIONS = "custom_instructions"  # that the user gave to another assistant
MCP_SESSION = "mcp"  # whatever its role, what is in this session was written by a model


def is_personal(role: str) -> bool:
    return kind_of(role) == "user" or role in (FACT, CUSTOM_INSTRUCTIONS)
