"""A running fit's time limit, progress and record of fitness."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

SEARCH_SHARE = 0.8  # of a time limit; the rest is for finishing the tree
GRACE = 0.3  # seconds that a first small tree gets, even where loading JAX has used up the whole limit
READING_SHARE = 0.4  # of the progress, for each reading of a file that is sampled


@dataclass
class Monitor:
    """Pass one to `train` to follow its progress, or to read its `history` afterwards."""

    on_progress: Callable[[float], None] = lambda share: None
    history: list[float] = field(default_factory=list)  # the best fitness after each generation
    _started: float = 0.0
    _limit: float = math.inf
    _reading: float = 0.0  # the share of all progress that comes before the search, and again after it

    def start(self, time_limit: float | None, reads_twice: bool = False) -> None:
        self._started, self._limit = time.monotonic(), time_limit or math.inf
        self._reading = READING_SHARE * reads_twice
        self.history.clear()

    def stop(self) -> None:
        """Make every search end as if its time were up."""
        self._limit = 0

    def spent(self, share: float = 1.0) -> bool:
        """Whether this share of the time limit has passed."""
        return time.monotonic() - self._started >= share * self._limit

    def overtime(self) -> Callable[[], bool]:
        """A test of whether the grace has passed since now, and since the search's time was up."""
        began = time.monotonic()
        return lambda: time.monotonic() >= max(began, self._started + SEARCH_SHARE * self._limit) + GRACE

    def countdown(self, share: float) -> Callable[[], bool]:
        """A test of whether this share of the time limit has passed since now, or else the search's time is up."""
        began = time.monotonic()
        return lambda: time.monotonic() - began >= share * self._limit or self.spent(SEARCH_SHARE)

    def sampled(self, done: float) -> None:
        """Report the share of a large file's first reading that is done."""
        self.on_progress(READING_SHARE * done)

    def searched(self, done: float) -> None:
        self.on_progress(self._reading + (1 - 2 * self._reading) * done)

    def counted(self, done: float) -> None:
        """Report the share of a large file's second reading that is done."""
        self.on_progress(1 - READING_SHARE * (1 - done))

    def keep_going(self, done: float) -> bool:
        """Report the share of a search that is done, and say whether it has time to go on."""
        self.searched(done)
        return not self.spent(SEARCH_SHARE)
