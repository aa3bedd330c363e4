"""Reads a model's files from a folder, from the Hugging Face hub, or without a network from the hub's cache."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError

from rawrag.errors import ModelError

HEADERS = {"user-agent": "rawrag"}  # the client's own would describe this machine
# A cache doesn't always record that a model lacks a file. Only these may be taken as lacking: without the others, a
# partial download would be built into another model.
_OFTEN_LACKING = {"sentence_bert_config.json", "config_sentence_transformers.json", "tokenizer_config.json"}


class ModelFiles:
    def __init__(self, name: str, revision: str | None) -> None:
        self.name, self.revision = name, revision
        self.folder = Path(name) if Path(name).is_dir() else None
        self.on_hub: list[str] | None = None
        if not self.folder:
            with self._downloading():
                try:
                    self.on_hub = self._listing()
                except Exception:  # offline, by choice or not
                    if not (cached := [at for at in (revision, "main") if self._in_cache("config.json", at)]):
                        raise
                    self.revision = cached[0]
        if not self.path("config.json"):
            raise ModelError(f"'{name}' is not a model: it has no config.json. Check the name or the folder.")

    def path(self, file: str) -> Path | None:
        """The file on disk, downloaded with a progress bar if need be; None if the model has no such file."""
        if self.folder:
            return self.folder / file if (self.folder / file).exists() else None
        if self.on_hub is None:
            return self._cached(file)
        if file not in self.on_hub:
            return None
        with self._downloading():
            return Path(hf_hub_download(self.name, file, revision=self.revision, headers=HEADERS))

    def json(self, file: str) -> Any:
        return json.loads(path.read_bytes()) if (path := self.path(file)) else {}

    def _in_cache(self, file: str, revision: str | None) -> object:
        """The file's path, a mark that the model lacks it, or None if the cache doesn't know."""
        return try_to_load_from_cache(self.name, file, revision=revision)

    def _cached(self, file: str) -> Path | None:
        found = self._in_cache(file, self.revision)
        if found is None and file not in _OFTEN_LACKING:
            raise ModelError(
                f"The hub can't be reached, and its cache lacks {file} of the model '{self.name}'. "
                "Run `rawrag download` where there is a network, or pass a folder that holds the model."
            )
        return Path(found) if isinstance(found, str) else None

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
