"""Every Python example in the README and the docs runs: a page's blocks in order, in one namespace."""

import ast
import asyncio
import inspect
import re
from pathlib import Path

import anthropic
import openai
import pytest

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
