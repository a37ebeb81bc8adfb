from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The module must find its command without help.
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    Path("in").write_text("b\na\nb\nc\nb\na\n")
