import json

import pytest

from rawrag.transfer import import_file


@pytest.fixture
def bring(memory, tmp_path):
    """Imports bytes, or data as JSON, for the user "u"."""

    def bring(data, **options):
        file = tmp_path / "export"
        file.write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
        return import_file(memory, file, **{"user_id": "u", "embed": False, **options})

    return bring


@pytest.fixture
def texts(memory):
    return lambda user_id="u": [message.content for message in memory.history(user_id=user_id)]
