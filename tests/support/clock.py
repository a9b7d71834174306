"""An event loop whose clock jumps over every wait, so that tests of time take none."""

import asyncio
import selectors


class _JumpingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting for something that will not happen"
        self.now += timeout
        return super().select(0)


def run_with_jumping_clock(main):
    selector = _JumpingSelector()

    def make_loop():
        loop = asyncio.SelectorEventLoop(selector)
        loop.time = lambda: selector.now
        return loop

    with asyncio.Runner(loop_factory=make_loop) as runner:
        return runner.run(main)
