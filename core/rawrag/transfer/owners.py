"""Whose messages a file holds. Two people's are never put together."""

from collections.abc import Callable, Collection
from typing import Any

from rawrag.errors import InputError
from rawrag.messages import check_optional_id
from rawrag.transfer.formats.fields import id_of

NOBODY = ""  # the owner of an entry whose file names none

Owner = str | tuple[str, ...]
"""A user's id; or names, such as a namespace, that set people apart without saying which of them is the user."""
UserFrom = str | Callable[[Any], str | None]

_RULE = "--user-from (user_from= in Python), such as namespace.1 or account.uuid"


def user_by(rule: UserFrom, item: Any) -> str | None:
    """The rule is a function of the item, or a path into it with dots between its steps."""
    if callable(rule):
        item = rule(item)
    else:
        item = item | item.get("cells", {}) if isinstance(item, dict) else item
        for step in rule.split("."):
            steps = {str(at): each for at, each in enumerate(item)} if isinstance(item, list) else item
            item = steps.get(step) if isinstance(steps, dict) else None
    return check_optional_id(id_of(item), "What user_from gives")


def users_of(owners: Collection[Owner], user_id: str | None, name: str) -> dict[Owner, str]:
    """Who gets the entries of each owner. Those of any other are skipped."""
    people = set(owners) - {NOBODY}
    if len(people) > 1 and NOBODY in owners:
        raise InputError(f"{name} has messages of several users, and some of none. Give each a user_id.")
    users: dict[Owner, str] = {owner: owner for owner in people if isinstance(owner, str)}
    if user_id is None:
        if len(users) < len(owners):
            raise InputError(
                f"{name} doesn't say whose messages these are. Name the user, with --user or user_id; "
                f"or if they are several people's, say where each is named, with {_RULE}."
            )
        return users
    if len(people) <= 1:
        return dict.fromkeys(owners, user_id)
    if theirs := [owner for owner in people if user_id in (owner if isinstance(owner, tuple) else [owner])]:
        return dict.fromkeys(theirs, user_id)
    if len(users) < len(people):
        raise InputError(
            f"{name} has {len(people):,} namespaces or accounts, which may be different people's, and none names "
            f"{user_id!r}. Say where each user is named, with {_RULE}."
        )
    raise InputError(
        f"{name} holds {len(people):,} users, and none is {user_id!r}. Name one of them, or no user to import all."
    )
