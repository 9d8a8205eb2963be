"""The transforms that a run has read, held constant between two refreshes."""

from bt_agent.geometry.transform import LookupResult, TransformLookup

# By source frame and target frame.
type LookupResults = dict[tuple[str, str], LookupResult]


class TransformCache:
    """A `TransformLookup` that memoises `source`, so that a tick, the gate and the trace see the same `results`."""

    def __init__(self, source: TransformLookup) -> None:
        self.source = source
        self.results: LookupResults = {}

    def __call__(self, source_frame: str, target_frame: str) -> LookupResult:
        if (frames := (str(source_frame), str(target_frame))) not in self.results:
            self.results[frames] = self.source(*frames)
        return self.results[frames]

    def refresh_results(self, is_watched: bool) -> bool:
        """Discard `results`, unless they are watched and unchanged. Return whether a watched one has changed."""
        has_changed = is_watched and any(self.source(*frames) != result for frames, result in self.results.items())
        if has_changed or not is_watched:
            self.results = {}
        return has_changed
