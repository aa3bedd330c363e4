"""Runs a function in a forked child."""

import multiprocessing
import traceback

import pytest


@pytest.fixture
def forked():
    """Starts a function in a forked child. `result()` gives what it returned, or fails with its traceback."""
    children = []

    def start(function, *arguments):
        children.append(_Child(function, arguments))
        return children[-1]

    yield start
    for child in children:
        child.kill()


class _Child:
    def __init__(self, function, arguments):
        context = multiprocessing.get_context("fork")
        self._outcome, self._report = context.Pipe(duplex=False)
        self._process = context.Process(target=self._run, args=(function, arguments))
        self._process.start()
        self._report.close()

    def _run(self, function, arguments):
        try:
            self._report.send((function(*arguments), None))
        except BaseException:
            self._report.send((None, traceback.format_exc()))

    def result(self):
        assert self._outcome.poll(120), "the child hangs"
        value, failure = self._outcome.recv()
        assert failure is None, failure
        return value

    def kill(self):
        """Gives the traceback, if the child had failed by itself."""
        self._process.kill()
        self._process.join()
        try:
            return self._outcome.recv()[1]
        except EOFError:
            return None
