import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test touches the user's own data sets."""
    monkeypatch.setenv("MOSAICS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
