"""Choose the runs of a `NondeterministicRobot`. A run is the sequence of options that it was given."""

# The probability that a choice is random. Otherwise it is option 0, with which goals succeed and runs go deep.
DEVIATION_RATES = (1, 1, 0.5, 0.2, 0.1)
SETUP_SCRIPT = (None,) * 6  # The first choices of a run set up the robot, so they are always random.
MAX_RUNS = 800
MAX_RUNS_WITHOUT_PROGRESS = 150


class OptionChooser:
    """Replays `script`, and then chooses at random with the probability `deviation_rate`. A None in it is random."""

    def __init__(self, rng, deviation_rate, script=()):
        self.choices = []
        self._rng, self._deviation_rate, self._script = rng, deviation_rate, iter(script)

    def __call__(self, option_count):
        choice = next(self._script, 0 if self._rng.random() >= self._deviation_rate else None)
        self.choices.append(self._rng.randrange(option_count) if choice is None else choice % option_count)
        return self.choices[-1]


class GuidedSearch:
    """A coverage-guided search, as in a fuzzer: it mutates the runs that had a feature which no earlier run had."""

    def __init__(self, rng):
        self._rng, self._scripts, self._features = rng, [], set()
        self._stale_count = 0

    def __iter__(self):
        """Yield a chooser for each run, whose features the caller passes to `record_run`."""
        for index in range(MAX_RUNS):
            if self._stale_count >= MAX_RUNS_WITHOUT_PROGRESS:
                return
            script = self._mutate_script() if index >= 12 and index % 4 and self._scripts else SETUP_SCRIPT
            yield OptionChooser(self._rng, self._rng.choice(DEVIATION_RATES), script)

    def record_run(self, chooser, features):
        self._stale_count += 1
        if not self._features.issuperset(features):
            self._features.update(features)
            self._scripts.append(chooser.choices)
            self._stale_count = 0

    def _mutate_script(self):
        """Return a script with one choice made random, and the rest kept or dropped. Recent scripts are preferred."""
        rng = self._rng
        script = self._scripts[max(rng.randrange(len(self._scripts)) for _ in range(2))]
        index = rng.randrange(min(len(script), 60))
        return [*script[:index], None, *(script[index + 1 :] if rng.random() < 0.4 else ())]
