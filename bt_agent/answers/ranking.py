"""Fit a tool's output to a size limit, keeping the lines that are most relevant to a query."""

from collections.abc import Sequence

from bt_agent.planning.matching import split_words


def rank_lines(lines: Sequence[str], query: str, *, matches_abbreviations: bool = True) -> list[tuple[str, float]]:
    """Return each line with its score, best first. Ties keep their order."""
    scores = _score_lines(lines, query, matches_abbreviations)
    return sorted(zip(lines, scores, strict=True), key=lambda pair: -pair[1])


def filter_lines(lines: Sequence[str], query: str) -> list[str]:
    """Return the lines with over a third of the best score, best first."""
    ranking = rank_lines(lines, query)
    return [line for line, score in ranking if score > ranking[0][1] / 3]


def fit_lines(lines: Sequence[str], query: str, max_length: int) -> str:
    """Join the first line and the most relevant others, and count the omitted ones.

    The last line that is selected may pass `max_length` characters, if it matches `query`.
    """
    if len(text := "\n".join(lines)) <= max_length:
        return text
    summary, *details = (truncate_line(line, max_length * 2 // 3) for line in lines)
    selected, length = set[str](), len(summary)
    for line, score in rank_lines(details, query):
        if length + (0 if score or not selected else len(line)) >= max_length:
            break
        selected.add(line)
        length += len(line) + 1
    kept = [line for line in dict.fromkeys(details) if line in selected]
    omitted_count = len(details) - len(kept)
    return "\n".join([summary, *kept, *([f"({omitted_count} more not shown)"] if omitted_count else [])])


def truncate_line(line: str, max_length: int) -> str:
    return line if len(line) <= max_length else f"{line[: max_length - 3]}..."


def _score_lines(lines: Sequence[str], query: str, matches_abbreviations: bool) -> list[float]:
    """Return the BM25 score of each line."""
    from bm25s import BM25
    from bm25s.stopwords import STOPWORDS_EN_PLUS

    terms = _extract_terms([word for word in split_words(query) if word not in STOPWORDS_EN_PLUS])
    terms = [term for term in terms if matches_abbreviations or not term.endswith("*")]
    if not (terms and lines):
        return [0.0] * len(lines)
    index = BM25(b=0.3)  # A long line is no less relevant.
    index.index([_extract_terms(split_words(line)) or [""] for line in lines], show_progress=False)
    return [float(score) for score in index.get_scores(terms)]


def _extract_terms(words: Sequence[str]) -> list[str]:
    """Prefixes match inflections, and abbreviations such as `max_vel`."""
    return [term for word in words for term in (f"{word[:3]}*", word[:5])]
