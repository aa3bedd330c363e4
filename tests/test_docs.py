"""Every Python example in the README and the docs runs, every link leads somewhere, and docstrings are complete."""

import ast
import asyncio
import inspect
import re
from pathlib import Path

import anthropic
import openai
import pytest

import langchain_rawrag
import llamaindex_rawrag
import rawrag.transfer
from tests.providers import mocks
from tests.scripted import ScriptedChatModel, ScriptedLLM

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text("utf-8"))
]


@pytest.fixture(scope="module")
def clients():
    with mocks.OpenAI() as one, mocks.Anthropic() as other:
        yield {
            "client": openai.OpenAI(base_url=one.url, api_key="none"),
            "claude": anthropic.Anthropic(base_url=other.url, api_key="none"),
        }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_examples_run(page, tmp_path, monkeypatch, clients):
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8")
    namespace = {"__name__": "__main__", "model": ScriptedChatModel(), "llm": ScriptedLLM()} | clients
    for block in BLOCK.finditer(text):
        source = re.sub(rf"(?m)^{block[1]}", "", block[2])
        lines_above = "\n" * text.count("\n", 0, block.start(2))  # so that a traceback names the page's own line
        code = compile(lines_above + source, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(result := eval(code, namespace)):
            asyncio.run(result)


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def public_calls():
    for package in (rawrag, rawrag.transfer, langchain_rawrag, llamaindex_rawrag):
        yield from (each for name in package.__all__ if inspect.isfunction(each := getattr(package, name)))
    manual = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    for kind in (rawrag.Memory, rawrag.Conversation):
        methods = inspect.getmembers(kind, inspect.isfunction)
        shown = (each for name, each in methods if re.search(rf"[`.]{name}\(", manual))
        yield from (each for each in shown if not inspect.iscoroutinefunction(each))


def test_each_public_call_explains_its_arguments():
    arguments = ((call, name) for call in public_calls() for name in inspect.signature(call).parameters)
    assert [(call.__name__, name) for call, name in arguments if name not in f"self {call.__doc__}"] == []
