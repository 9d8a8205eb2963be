"""Locate the bundled manifests, trees, schemas and launch files."""

from pathlib import Path


def get_bundled_directory(name: str) -> Path:
    """Return the top-level directory `name`: in the checkout, or under `share/` of the install prefix."""
    ancestors = Path(__file__).resolve().parents[1:]
    if (ancestors[0] / "package.xml").is_file():
        return ancestors[0] / name
    shares = (prefix / "share" / "bt_agent" for prefix in ancestors)
    return next(share for share in shares if share.is_dir()) / name
