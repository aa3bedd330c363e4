"""What HTTP adds to a recall, whether workers lose anything under load, and how fast the inspector's views answer.

    python -m benchmarks.server --data DIR --stores DIR [overhead] [load] [views]

All of it runs `rawrag serve` on loopback. The large store has 10,000 small users, and one with a million tokens of
BEAM's chats. Embedding them takes a minute or two, so the stores are kept.
"""

import argparse
import contextlib
import http.client
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import sync_playwright

from benchmarks import histories
from benchmarks.growth import USER, fill, timed
from benchmarks.load import THINGS, new_store
from rawrag import Memory

TOKEN = "a-made-up-token-for-benchmarks"
USERS, CLIENTS, SECONDS, TURNS = 10_000, 64, 60, 25


@contextlib.contextmanager
def served(store, workers=1):
    command = [sys.executable, "-m", "rawrag", "serve", "--port", "0", "--workers", str(workers)]
    environment = os.environ | {"RAWRAG_TOKEN": TOKEN, "RAWRAG_STORE": str(store)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[1]
            caller(url)("users")  # waits for it
            yield url, process.pid
        finally:
            process.terminate()


def caller(url):
    """One connection, kept open."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
    headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/json"}

    def call(name, **arguments):
        connection.request("POST", f"/v1/{name}", json.dumps(arguments).encode(), headers)
        response = connection.getresponse()
        answer = json.load(response)
        assert response.status == 200, answer
        return answer

    return call


def overhead(store, queries):
    """Each query goes once to each side, in turn, so that both meet the same noise and neither has it cached."""
    with served(store) as (url, _), Memory(store) as memory:
        call = caller(url)
        print(f"An empty call: {statistics.median(timed(call, 'count_tokens', text='a') for _ in range(200)):.2f} ms")
        for name, options, part in [("default", {}, queries[::2]), ("min_score=0", {"min_score": 0}, queries[1::2])]:
            pairs = [
                (
                    timed(memory.recall, query, user_id=USER, **options),
                    timed(call, "recall", query=query, user_id=USER, **options),
                )
                for query in part
            ]
            direct, over_http = map(statistics.median, zip(*pairs, strict=True))
            print(f"{name}: {len(pairs)} recalls, median {direct:.2f} ms in Python, {over_http:.2f} ms over HTTP")


def client(url, number):
    """Gives each call's milliseconds, and the ids of what it stored. Any error ends the run."""
    call, chance, user_id = caller(url), random.Random(number), f"user{number % (CLIENTS // 2)}"
    times, ids, deadline = [], [], time.monotonic() + SECONDS
    while (started := time.monotonic()) < deadline:
        thing = chance.choice(THINGS)
        if chance.random() < 0.3:
            texts = {"user": f"I'd like {thing} on day {chance.randrange(365)}.", "assistant": f"Noted: {thing}."}
            ids += call(
                "add", user_id=user_id, messages=[{"role": role, "content": text} for role, text in texts.items()]
            )
        else:
            hits = call("recall", user_id=user_id, query=f"Order {thing} for day {chance.randrange(365)}")["hits"]
            assert all(hit["user_id"] == user_id for hit in hits)
        times.append(1000 * (time.monotonic() - started))
    return times, ids


def load(kind):
    with new_store(kind) as store:
        with served(store, workers=2) as (url, _), ThreadPoolExecutor(CLIENTS) as threads:
            results = list(threads.map(client, [url] * CLIENTS, range(CLIENTS)))
        with Memory(store) as memory:
            stored = {message.id for user_id in memory.users() for message in memory.history(user_id=user_id)}
    times, ids = [each for times, _ in results for each in times], {id for _, ids in results for id in ids}
    assert stored == ids
    cuts = statistics.quantiles(times, n=100)
    print(f"{kind}: {len(times):,} calls, median {cuts[49]:.0f} ms, 99th {cuts[98]:.0f} ms; {len(ids):,} messages")


def populate(store, queries):
    with Memory(store) as memory:
        conversation, thread = memory.conversation(user_id=USER, session_id="turns"), []
        for query in queries[:TURNS]:
            thread.append({"role": "user", "content": query})
            conversation.prompt(thread)
            thread.append({"role": "assistant", "content": "Noted."})
            conversation.record(thread)
        for number in range(USERS):
            messages = [{"role": "user", "content": f"I'd like {thing}."} for thing in THINGS]
            memory.add(messages, user_id=f"user{number}", session_id="s", embed=False)


# From the change of address until the view's last part is there and laid out.
DRAW = """async ([hash, selector]) => {
    const start = performance.now();
    document.querySelector("main").replaceChildren();
    location.hash = hash;
    await new Promise((resolve) => {
        const watch = new MutationObserver(() => document.querySelector(selector) && resolve(watch.disconnect()));
        watch.observe(document.body, { childList: true, subtree: true });
    });
    document.body.offsetHeight;
    return performance.now() - start;
}"""


def drawn(page, server_pid, addresses, selector):
    """Milliseconds by the clock, and of CPU in the server and the page's thread, which a busy machine sways less."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable")

    def cpu():
        metrics = {each["name"]: each["value"] for each in devtools.send("Performance.getMetrics")["metrics"]}
        ticks = Path(f"/proc/{server_pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return 1000 * (metrics["ThreadTime"] + sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"))

    for address in addresses:
        before = cpu()
        yield page.evaluate(DRAW, [address, selector]), cpu() - before


def views(store, queries):
    with Memory(store) as memory:
        session = memory.sessions(user_id=USER)[0]
    wanted = {
        "Users": ("", lambda _: {}, ".user-row"),
        "Users, by a search": ("", lambda n: {"search": f"r{n}"}, ".user-row"),
        "A user's timeline, with the profile": ("user", lambda _: {"user": USER}, ".profile :is(.quotes, .empty)"),
        "A session": ("session", lambda _: {"user": USER, "session": session}, ".message"),
        "A session with its excerpts": ("session", lambda _: {"user": USER, "session": "turns"}, ".given"),
        "A query": ("query", lambda n: {"user": USER, "q": queries[-1 - n]}, ".usage"),
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, (view, parameters, selector) in wanted.items():
            with served(store) as (url, pid):  # anew, so that the first time finds nothing cached
                page = browser.new_page()
                page.goto(f"{url}#token={TOKEN}")
                page.wait_for_selector(".user-row")
                addresses = [f"/{view}?{urlencode(parameters(n) | {'n': n})}" for n in range(10)]
                walls, cpus = zip(*drawn(page, pid, addresses, selector), strict=True)
                page.close()
            figures = (f"first {times[0]:.0f}, then {statistics.median(times[1:]):.0f}" for times in (walls, cpus))
            print("{}: wall ms: {}; CPU ms: {}".format(name, *figures))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--stores", type=Path, required=True)
    parser.add_argument("parts", nargs="*", default=["overhead", "load", "views"])
    arguments = parser.parse_args()
    cases = histories.read(arguments.data, "beam")
    queries = list(dict.fromkeys(question.text for case in cases for question in case.questions))
    small, large = arguments.stores / "server-small.db", arguments.stores / "server-large.db"
    if not small.exists():
        fill(small, cases, 100_000)
    if not large.exists():
        fill(large, cases, 1_000_000)
        populate(large, queries)
    if "overhead" in arguments.parts:
        overhead(small, queries)
    if "load" in arguments.parts:
        load("sqlite")
        load("postgres")
    if "views" in arguments.parts:
        views(large, queries)


if __name__ == "__main__":
    main()
