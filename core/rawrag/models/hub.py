"""Reads a model's files from a folder or from the Hugging Face hub."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, hf_hub_download
from huggingface_hub.errors import HfHubHTTPError

from rawrag.errors import ModelError

HEADERS = {"user-agent": "rawrag"}  # the client's own would describe this machine


class ModelFiles:
    def __init__(self, name: str, revision: str | None) -> None:
        self.name, self.revision = name, revision
        self.folder = Path(name) if Path(name).is_dir() else None
        if not self.folder:
            with self._downloading():
                self.on_hub = self._listing()
        if not self.path("config.json"):
            raise ModelError(f"'{name}' is not a model: it has no config.json. Check the name or the folder.")

    def path(self, file: str) -> Path | None:
        """The file on disk, downloaded with a progress bar if need be; None if the model has no such file."""
        if self.folder:
            return self.folder / file if (self.folder / file).exists() else None
        if file not in self.on_hub:
            return None
        with self._downloading():
            return Path(hf_hub_download(self.name, file, revision=self.revision, headers=HEADERS))

    def json(self, file: str) -> Any:
        return json.loads(path.read_bytes()) if (path := self.path(file)) else {}

    def _listing(self) -> list[str]:
        try:
            return HfApi(headers=HEADERS).list_repo_files(self.name, revision=self.revision)
        except HfHubHTTPError as error:
            if not self.revision or error.response.status_code != 404:
                raise
        self.revision = None  # a mirror may hold only the main branch
        return self._listing()

    @contextlib.contextmanager
    def _downloading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the hub client raises its own errors, its HTTP library's and the system's
            raise ModelError(
                f"Can't download the model '{self.name}' ({type(error).__name__}). Check its name and the network, "
                "or pass a folder that holds it. `rawrag download` fetches models ahead of time."
            ) from error
