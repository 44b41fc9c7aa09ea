"""Downloads come from a server on this machine."""

import pytest
from samples import SHARED, mirror, needs_real_data

from mosaics.engine import InputError, fetch
from mosaics.engine.data.fetch import DOWNLOADS
from mosaics.engine.data.history import NBER_RECESSIONS


@needs_real_data
def test_public_data_are_downloaded_once_and_credited(tmp_path, monkeypatch):
    with mirror(tmp_path / "mirror") as (address, asked):
        monkeypatch.setenv("MOSAICS_MIRROR", address)
        panel = fetch()
        assert fetch().fingerprint == panel.fingerprint == fetch(SHARED).fingerprint
    assert len(asked) == len(DOWNLOADS)
    assert (len(panel.assets), panel.macro.shape[1], panel.excess) == (299, 8, True)
    assert panel.recessions[-len(NBER_RECESSIONS) :] == NBER_RECESSIONS
    assert "Kenneth French" in repr(panel.report) and panel.about["min_leaf"] == 10
    rows = panel.to_frame().set_index(["asset", "month"]).loc["Industry: Agric"]
    assert rows["ret"]["1926-08"] + panel.factors["rf"]["1926-08"] == pytest.approx(
        rows["mom1m"]["1926-09"]
    )
    assert -0.7 < rows["ret"].min() < -0.2


def test_a_failed_download_says_what_to_fetch_by_hand(tmp_path, monkeypatch, home):
    with mirror(tmp_path / "mirror", fill=False) as (address, _):
        monkeypatch.setenv("MOSAICS_MIRROR", address)
        with pytest.raises(InputError, match=r"could not be downloaded \(File not found") as raised:
            fetch()
        assert all(file.url in str(raised.value) for file in DOWNLOADS)
        (tmp_path / "mirror" / DOWNLOADS[0].name).write_text("<html>Sign in</html>")
        with pytest.raises(InputError, match=r"could not be downloaded.*not a zip file"):
            fetch()
    assert not any((home / "downloads").iterdir())
    with pytest.raises(InputError, match="18 of the 18 files are missing"):
        fetch(home)
