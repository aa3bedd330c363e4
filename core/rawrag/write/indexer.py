"""The chunker and embedder that make a store's passages, and the check that a store has only one of each."""

import functools
import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rawrag import models
from rawrag.errors import MismatchError, ModelError
from rawrag.messages import encodable
from rawrag.models.adapters import Adapter, adapter
from rawrag.models.tagger import WEIGHTS, Tagger, tagger
from rawrag.models.vectors import unit
from rawrag.store import settings
from rawrag.store.database import Database
from rawrag.text import tokens
from rawrag.text.chunker import Chunker, ChunkInput, Passages
from rawrag.text.gist import gist
from rawrag.text.windows import Windows

if TYPE_CHECKING:
    from tokenizers import Tokenizer

MOST_EXPECTED = 2000  # characters; a longer message is embedded on all cores anyway


class Indexer:
    """Loads its embedder when it is first needed, so that reading history or erasing needs none."""

    weights = WEIGHTS  # training tries others

    def __init__(self, chunker: Chunker, embedder: models.ModelName | models.Embedder) -> None:
        self.chunker, self._embedder = chunker, embedder
        self.embedder_name = models.name_of(embedder)
        cutting = {"kind": type(chunker).__name__, **vars(chunker)}
        self.label = json.dumps({"chunker": cutting, "embedder": self.embedder_name})

    @classmethod
    def recorded(cls, database: Database) -> "Indexer | None":
        with database.read() as connection:
            label = settings.get(connection, settings.INDEXER)
        return cls.of(label) if label else None

    @classmethod
    def of(cls, label: str) -> "Indexer":
        fields = json.loads(label)
        kind = {"Passages": Passages, "Windows": Windows}[fields["chunker"].pop("kind")]
        indexer = cls(kind(**fields["chunker"]), fields["embedder"])
        indexer.label = label  # as the release that made it wrote it
        return indexer

    @classmethod
    def agreed(
        cls, database: Database, chunker: Chunker, embedder: models.ModelName | models.Embedder | None
    ) -> "Indexer":
        """What was left at its default is as the store has it, so a store outlives a change of the defaults."""
        if not (recorded := cls.recorded(database)):
            return cls(chunker, models.DEFAULT_EMBEDDER if embedder is None else embedder)
        if chunker == Passages() and isinstance(recorded.chunker, Passages):
            chunker = recorded.chunker
        if embedder is None:  # an object can't be loaded by its name
            own = recorded.embedder_name.startswith(models.OBJECT)
            embedder = models.DEFAULT_EMBEDDER if own else recorded.embedder_name
        indexer = cls(chunker, embedder)
        if indexer.chunker == recorded.chunker and models.is_recorded_as(indexer.embedder_name, recorded.embedder_name):
            indexer.label = recorded.label
        indexer.require(recorded.label)
        return indexer

    @functools.cached_property
    def embedder(self) -> models.Embedder:
        return models.load_embedder(self._embedder)

    @property
    def tagger(self) -> Tagger:
        return tagger(self.weights)

    @property
    def adapter(self) -> Adapter | None:
        return adapter(self.embedder_name, self.weights)

    @functools.cached_property
    def tokenizer(self) -> "Tokenizer | None":
        """The embedder's own, if it brings one of the usual kind."""
        tokenizer = getattr(self.embedder, "tokenizer", None)
        return tokenizer if type(tokenizer).__module__.partition(".")[0] == "tokenizers" else None

    @functools.cached_property
    def count(self) -> tokens.Counter:
        if own := self.chunker.counter():  # which needs no model, so that erasing needs none
            return own
        if self.tokenizer:
            return tokens.estimating_counter(self.tokenizer)
        return tokens.exact_counter(tokens.DEFAULT_ENCODING)

    def can_read(self, text: str) -> bool:
        """To an embedder, all text in a script that it doesn't know looks the same."""
        return not self.tokenizer or text.isascii() or tokens.share_unknown(self.tokenizer, text) < 1 / 3

    def vectors(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return _checked(self.embedder.embed_documents(list(texts)), len(texts))

    def query_vector(self, text: str) -> NDArray[np.float32]:
        return unit(_checked([np.asarray(self.embedder.embed_query(text))], 1)).ravel()

    def expect_query(self, text: str) -> None:
        """Lets a spare core start on it, if the model is one that runs here."""
        if expect := self._expect:
            expect(encodable(gist(text)), as_query=True)

    def expect_question(self, text: str, *, is_kept: bool) -> None:
        """The same for all that a turn needs of its question, in the order in which it does."""
        self.expect_query(text)
        self.tagger.expect(encodable(gist(text)))
        if is_kept:
            self.expect_message("user", text)

    def expect_message(self, role: str, text: str) -> None:
        """The same for the passages of a message that is about to be stored."""
        if (expect := self._expect) and len(text) <= MOST_EXPECTED and not self.chunker.crosses_messages:
            said = ChunkInput(0, role, None, encodable(text))
            for passage in self.chunker.cut([said], self.count):
                expect(self.chunker.text(passage, {0: said}), as_query=False)

    @functools.cached_property
    def _expect(self) -> Callable[..., None] | None:
        from rawrag.models.int8 import Int8Embedder

        return self.embedder.expect if isinstance(self.embedder, Int8Embedder) else None

    def require(self, label: str | None) -> None:
        """Raises unless this is the indexer that the store records."""
        if label is None or label == self.label:
            return
        theirs = Indexer.of(label)
        if theirs.embedder_name != self.embedder_name:
            what, option, stored, given = "embedder", "embedder", repr(theirs.embedder_name), repr(self.embedder_name)
        else:
            what, option, stored, given = "chunker", "preset", repr(theirs.chunker), repr(self.chunker)
        raise MismatchError(
            f"The store was indexed with the {what} {stored}, and opened with {given}. "
            f"Open it with the same {option}, or switch it with `rawrag reindex`."
        )

    def require_width(self, stored: int | None, given: int) -> None:
        if stored and stored != given:
            raise MismatchError(
                f"The store's vectors have {stored} dimensions, and {self.embedder_name!r} now gives {given}. "
                "Open it with the model that made them, or switch it with `rawrag reindex`."
            )


def _checked(output: ArrayLike, count: int) -> NDArray[np.float32]:
    vectors = np.array(output, np.float32)
    if vectors.ndim != 2 or len(vectors) != count or not vectors.size or not np.isfinite(vectors).all():
        raise ModelError("The embedder must give one vector of finite numbers for each text.")
    return vectors
