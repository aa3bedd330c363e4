"""The options of the `rawrag eval` commands that call a chat model, and the runs that they lead to."""

import functools
import inspect
import json
import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rawrag.cli.evaluate_options import json_lines, with_progress
from rawrag.errors import InputError

if TYPE_CHECKING:
    from rawrag.evaluation.calls import Model, Price
    from rawrag.evaluation.cases import Case
    from rawrag.evaluation.trials import Run, Trial

    # Histories that each model first rewrites for itself, and how.
    Rewrites = Sequence[tuple[Case, Callable[[Case, Model, int], list[Trial]]]]


def _option(help: str, **settings: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Chat model", **settings)


@dataclass(frozen=True)
class ModelOptions:
    url: Annotated[str | None, _option("An OpenAI-compatible endpoint. Its key is read from $RAWRAG_API_KEY.")] = None
    model: Annotated[list[str] | None, _option("The model's name there. Repeat for several.")] = None
    judge: Annotated[str | None, _option("The model that marks answers. The first --model by default.")] = None
    repeats: Annotated[int, _option("How often each question is put to each model.", min=1, max=1000)] = 1
    price: Annotated[list[str] | None, _option("For a million tokens: IN,OUT or MODEL=IN,OUT. Repeatable.")] = None
    params: Annotated[str, _option('JSON to add to each request, such as {"temperature": 0}.')] = "{}"
    concurrency: Annotated[int, _option("Calls at once.", min=1, max=256)] = 8
    timeout: Annotated[float, _option("Seconds to wait for each try.", min=0.01)] = 120
    retries: Annotated[int, _option("Further tries after a time-out, a rate limit or a server's error.", min=0)] = 4
    cache: Annotated[Path | None, _option("The folder for replies. By default, one in your user cache.")] = None
    runs: Annotated[Path | None, _option("Write a JSON Lines record of each run here.")] = None

    def connect(self) -> list["Model"]:
        """The models under test: none, if no endpoint was named. Nothing is sent yet."""
        if self.url and self.model:
            return [self._connect(name) for name in dict.fromkeys(self.model)]
        if self != ModelOptions():
            raise InputError("To call a model, give both --url and --model.")
        return []

    def answer(self, models: Sequence["Model"], trials: Sequence["Trial"], rewrites: "Rewrites" = ()) -> dict[str, Any]:
        from rawrag.evaluation.answers import MEASURES, answer

        judge = self._connect(self.judge) if self.judge else models[0]
        return {"judge": judge.name, **self.run(models, trials, rewrites, lambda run: answer(run, judge), MEASURES)}

    def run(
        self,
        models: Sequence["Model"],
        trials: Sequence["Trial"],
        rewrites: "Rewrites",
        play: Callable[["Run"], dict[str, float]],
        measures: Sequence[str],
    ) -> dict[str, Any]:
        from rawrag.evaluation.calls import concurrently
        from rawrag.evaluation.trials import Run, report

        turns = [(model, repeat) for model in models for repeat in range(self.repeats)]
        runs = [Run(model, repeat, trial) for model, repeat in turns for trial in trials]
        jobs = [(*turn, *rewrite) for turn in turns for rewrite in rewrites]
        for model, repeat, case, rewrite in with_progress(jobs, len(jobs), "Rewriting histories"):
            runs += (Run(model, repeat, trial) for trial in rewrite(case, model, repeat))
        played = concurrently(lambda run: run.attempt(play), runs, self.concurrency)
        with json_lines(self.runs) as write, closing(played):
            for run in with_progress(played, len(runs), "Asking"):
                write(run.record())
        return report(runs, measures)

    def _connect(self, name: str) -> "Model":
        from platformdirs import user_cache_path

        from rawrag.evaluation.calls import Model
        from rawrag.models.endpoint import Endpoint

        try:
            params = {**json.loads(self.params)}
        except (TypeError, ValueError):
            raise InputError('--params takes a JSON object, such as {"temperature": 0}.') from None
        endpoint = Endpoint(self.url or "", name, timeout=self.timeout, retries=self.retries, params=params)
        prices = dict(map(self._price, self.price or ()))
        cache = self.cache or user_cache_path("rawrag") / "replies"
        try:
            cache.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {cache}: {error.strerror}. Give another with --cache.") from None
        return Model(endpoint, cache, prices.get(name, prices.get("")))

    def _price(self, text: str) -> tuple[str, "Price"]:
        from rawrag.evaluation.calls import Price

        name, _, amounts = text.rpartition("=")
        if name not in ("", self.judge, *(self.model or ())):
            raise InputError(f"--price names {name!r}, which is neither a --model nor the --judge.")
        try:
            price = Price(*map(float, amounts.split(",")))
            if all(0 <= amount < math.inf for amount in price):
                return name, price
        except (TypeError, ValueError):
            pass
        raise InputError("--price takes the prices of a million tokens in and out, as 0.15,0.60 or MODEL=0.15,0.60.")


def with_model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of `ModelOptions` as options, and hands them to the command as one `models`."""
    shared = inspect.signature(ModelOptions).parameters
    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "models"]

    @functools.wraps(command)
    def gather(**options: Any) -> None:
        models = ModelOptions(**{name: options.pop(name) for name in shared})
        command(**options, models=models)

    parameters = [*own, *shared.values()]
    gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gather
