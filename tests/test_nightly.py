"""examples/nightly.py, through each of its endings."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.service import expect

SCRIPT = Path(__file__).parents[1] / "examples/nightly.py"


def sales(seed, slope, heat=20, shops=("north", "south")):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"heat": rng.normal(heat, 3, 300), "shop": rng.choice(shops, 300)})
    return frame.assign(sold=slope * frame.heat + rng.normal(size=300))


def test_the_nightly_job(api, tmp_path, monkeypatch, capsys):
    def night(older, recent):
        paths = [str(tmp_path / name) for name in ("older.csv", "recent.csv")]
        for frame, path in zip((older, recent), paths, strict=True):
            frame.to_csv(path, index=False)
        monkeypatch.setattr(sys, "argv", [str(SCRIPT), "nightly", *paths, api.url])
        runpy.run_path(SCRIPT, run_name="__main__")
        return capsys.readouterr().out

    def history():
        return [move["model_id"] for move in expect(api.http.get("/aliases/nightly"))["history"]]

    monkeypatch.setenv("no_proxy", "*")
    first = api.fit(data=sales(0, 2).to_dict("list"), target="sold", name="nightly")["id"]
    expect(api.http.put("/aliases/nightly", json={"model_id": first}))

    for _ in range(2):
        printed = night(sales(1, 2), sales(2, 2))
        assert "Kept" in printed
        assert "Drift" not in printed
        assert history() == [first]
    assert len(expect(api.http.get("/models?name=nightly"))["models"]) == 2

    with pytest.raises(SystemExit, match=r"Rolled back.*'south'"):
        night(sales(3, 3, shops=("north", "east")), sales(4, 3))
    assert history()[::2] == [first, first]

    printed = night(sales(5, 3), sales(6, 3, heat=26))
    assert "Drift in heat" in printed
    assert f"Promoted {history()[0]}" in printed
