"""What `--user` and `--read-only` allow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rawrag.errors import RawRAGError


class ForbiddenError(RawRAGError):
    """The server was started so as not to allow this call."""


@dataclass(frozen=True)
class Limits:
    user_id: str | None = None
    read_only: bool = False

    def admits(self, user_id: object) -> bool:
        return self.user_id in (None, user_id)

    def check_users(self, arguments: Mapping[str, Any]) -> None:
        """Wherever a call can name one."""
        golden = (entry.get("user_id") for entry in arguments.get("golden", ()))
        named = [arguments.get("user_id"), *arguments.get("shared", ()), *golden]
        if not all(user_id is None or self.admits(user_id) for user_id in named):
            raise ForbiddenError("This server was started with --user, and the call names another user.")

    def check_write(self) -> None:
        if self.read_only:
            raise ForbiddenError("This server was started with --read-only, so nothing was changed.")

    def narrowed(self, user_id: str | None) -> str | None:
        """For a call in which no user means all of them."""
        return self.user_id if user_id is None else user_id
