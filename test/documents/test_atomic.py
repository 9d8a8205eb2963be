"""Atomic writes change a file's content and preserve its metadata."""

import os
import subprocess
import sys

import pytest

from bt_agent.documents.atomic import write_atomically


def test_write_through_symlink_keeps_the_link_and_the_mode(tmp_path):
    (target := tmp_path / "target").write_text("old")
    target.chmod(0o640)
    (link := tmp_path / "link").symlink_to("target")
    with target.open() as earlier_reader:
        write_atomically(link, "né")
        assert earlier_reader.read() == "old"
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (True, b"n\xc3\xa9", 0o640)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "target"]


def test_write_new_file_applies_the_umask_and_the_mode(tmp_path):
    (tmp_path / "reference").touch()
    write_atomically(tmp_path / "public", "")
    write_atomically(tmp_path / "private", b"", mode=0o600)
    assert (tmp_path / "public").stat().st_mode == (tmp_path / "reference").stat().st_mode
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


def test_write_read_only_file_is_rejected_for_a_user_and_keeps_its_owner_for_root(tmp_path):
    (path := tmp_path / "file").touch(0o444)
    if os.geteuid():
        with pytest.raises(PermissionError):
            write_atomically(path, "new")
    else:
        os.chown(path, 1234, 5678)
        write_atomically(path, "new")
        assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_write_missing_directory_names_the_requested_path(tmp_path):
    with pytest.raises(FileNotFoundError) as error:
        write_atomically(path := tmp_path / "missing" / "file", "")
    assert error.value.filename == str(path)


def test_write_to_stdout_reaches_a_pipe_and_appends_to_a_redirection(tmp_path):
    code = "from bt_agent.documents.atomic import *; write_atomically(Path('/dev/stdout'), 'new')"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"new"
    (log := tmp_path / "log").write_text("old ")
    with log.open("a") as stream:
        subprocess.run([sys.executable, "-c", code], stdout=stream, check=True)
    assert log.read_text() == "old new"
