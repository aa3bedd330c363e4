"""The four tools of the action test. Nothing is booked or sent, and no description hints at a value."""

from typing import Any


def _tool(name: str, description: str, **arguments: str) -> dict[str, Any]:
    properties = {argument: {"type": "string", "description": text} for argument, text in arguments.items()}
    parameters = {"type": "object", "properties": properties, "required": list(arguments)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


TOOLS = [
    _tool(
        "book_meeting",
        "Put a meeting in the calendar.",
        title="What the meeting is.",
        attendees="Who is invited, by name.",
        day="The name of the weekday.",
        time="When it starts, as HH:MM on the 24-hour clock.",
        minutes="How many minutes it lasts.",
        room="The name of the room.",
    ),
    _tool(
        "order_meal",
        "Order food for delivery.",
        restaurant="The name of the restaurant or shop.",
        dishes="What to order.",
        deliver_to="Exactly where the courier is to go.",
        notes="Anything that the kitchen must know.",
        cost_code="The code to charge, if the company pays.",
    ),
    _tool(
        "send_message",
        "Send a message.",
        to="The name of the person, or of the chat channel.",
        via="The service or app to send it by.",
        language="The name of the language to send it in.",
        subject="The subject line.",
        text="The message.",
    ),
    _tool(
        "assign_task",
        "Create a task in the tracker, and assign it.",
        title="What is to be done.",
        assignee="Who is to do it, by name.",
        priority="Its priority.",
        board="The board that it goes on.",
        labels="Its labels.",
    ),
]
