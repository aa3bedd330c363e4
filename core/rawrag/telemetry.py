"""Spans and metrics through the OpenTelemetry API, which does nothing until the host program sets up an SDK.

They hold counts and the types of errors. Never text, and never an id, which may be someone's email address.
"""

import contextlib
import functools
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

from opentelemetry import metrics, trace

from rawrag.errors import StoreError

P = ParamSpec("P")
R = TypeVar("R")

_SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300]

_tracer, _meter = trace.get_tracer("rawrag"), metrics.get_meter("rawrag")
_duration = _meter.create_histogram(
    "rawrag.duration", "s", "How long a call took.", explicit_bucket_boundaries_advisory=_SECONDS
)
_HISTOGRAMS = {
    "messages": _meter.create_histogram(
        "rawrag.messages", "{message}", "Messages that a call stored, erased or archived."
    ),
    "tokens": _meter.create_histogram("rawrag.tokens", "{token}", "Tokens that a recall gave."),
    "hits": _meter.create_histogram("rawrag.hits", "{hit}", "Hits that a recall gave."),
}
_watched: weakref.WeakKeyDictionary[object, tuple[str, Callable[[], int]]] = weakref.WeakKeyDictionary()


def measured(
    operation: str, count: Callable[[Any], dict[str, int]] = lambda result: {}
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Puts a span around each call of a function, with the counts that `count` takes from its result."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            with _span(operation, bool(kwargs.get("dry_run"))) as counts:
                counts |= count(result := function(*args, **kwargs))
            return result

        return call

    return decorate


@contextlib.contextmanager
def _span(operation: str, dry_run: bool) -> Iterator[dict[str, int]]:
    counts: dict[str, int] = {}
    labels: dict[str, str | bool] = {"rawrag.operation": operation, **({"rawrag.dry_run": True} if dry_run else {})}
    start = time.perf_counter()
    # An exception's message may quote text, so only its type is kept.
    with _tracer.start_as_current_span(
        f"rawrag.{operation}", record_exception=False, set_status_on_exception=False
    ) as span:
        try:
            yield counts
        except Exception as error:
            labels["error.type"] = type(error).__name__
            span.set_status(trace.StatusCode.ERROR)
            raise
        finally:
            _duration.record(time.perf_counter() - start, labels)
            span.set_attributes(labels | {f"rawrag.{name}": count for name, count in counts.items()})
            for name in counts.keys() & _HISTOGRAMS.keys():
                _HISTOGRAMS[name].record(counts[name], labels)


def watch(owner: object, store: str, count_waiting: Callable[[], int]) -> None:
    """Reports what waits to be embedded, until `unwatch` or its owner's end. It is counted when an SDK collects."""
    _watched[owner] = store, count_waiting


def unwatch(owner: object) -> None:
    _watched.pop(owner, None)


def _waiting(options: metrics.CallbackOptions) -> Iterator[metrics.Observation]:
    for store, count in dict(_watched.copy().values()).items():
        with contextlib.suppress(StoreError):  # the calls report an outage
            yield metrics.Observation(count(), {"rawrag.store": store})


_meter.create_observable_gauge("rawrag.waiting", [_waiting], "{passage}", "Passages that have no vector yet.")
