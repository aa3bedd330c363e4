"""Tells a model's reply from the reasoning that it wrote first."""

import re

# Some chat templates open the block in the prompt, so that the reply only closes it. One that is cut off never does.
_THINKING = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*", re.DOTALL)


def without_thinking(reply: str) -> str:
    return _THINKING.sub("", reply).strip()
