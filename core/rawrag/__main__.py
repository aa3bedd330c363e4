"""`rawrag` and `python -m rawrag`."""

import atexit
import gc


def run() -> None:
    # The process is ours. Collecting garbage while libraries load, and again at the end, takes a fifth of a short verb.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from rawrag.cli import main

    main()


if __name__ == "__main__":
    run()
