"""The `lmhead` process."""

import gc


def run() -> None:
    # Imports make many objects that never die. Looking through them again and again slows
    # the start, a key now and then, and the exit.
    gc.set_threshold(100_000)
    from lmhead_tui.cli import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
