import pytest

from rawrag.recall.follow_ups import stands_alone


@pytest.mark.parametrize(
    "text", ["yes, do that", "Book it.", "and on Friday?", "why?", "the second one", "sim", "好的", ""]
)
def test_turns_that_lean_on_the_one_before(text):
    assert not stands_alone(text)


@pytest.mark.parametrize(
    "text", ["Order my usual lunch", "What's my PIN?", "Is it safe to eat peanuts?", "我对花生过敏吗"]
)
def test_turns_that_stand_alone(text):
    assert stands_alone(text)
