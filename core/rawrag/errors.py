"""What rawrag raises. No message here ever holds stored text or a password."""


class RawRAGError(Exception):
    """The base of every error that rawrag raises on purpose."""


class InputError(RawRAGError, ValueError):
    """An argument or a file is wrong, or past a limit. Nothing was written."""


class StoreError(RawRAGError):
    """The store can't be opened, read or written."""


class MismatchError(StoreError, ValueError):
    """The store was indexed with another embedder or chunker."""


class ModelError(RawRAGError):
    """A model can't be downloaded, loaded or run."""


class MissingExtraError(RawRAGError, ImportError):
    """An optional dependency isn't installed."""

    def __init__(self, extra: str, feature: str) -> None:
        super().__init__(f"{feature} needs the '{extra}' extra. Install it: pip install 'rawrag[{extra}]'")


class RawRAGWarning(UserWarning):
    """The call did its job, and left something for later."""
