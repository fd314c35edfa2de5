"""Timed fits of one table: by Leastwise in this process, and by each peer in its own."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers.environments import glmnet_version, python_of
from benchmarks.peers.processes import output_of
from benchmarks.results import Agreement, Row
from benchmarks.setting import ROOT, Setting, shape_of
from benchmarks.timing import best_of
from leastwise.algorithms.registry import FitOptions
from leastwise.arrays import Floats
from leastwise.cores import core_count
from leastwise.data.context import RunContext
from leastwise.fitting.fit import fit
from leastwise.model.model import Model
from leastwise.tables.array_tables import MatrixTable

_START_SECONDS = 5  # ample for a peer to start and read its data


@dataclass(frozen=True)
class Fit:
    seconds: float
    intercept: float
    weights: list[float] | Floats  # slopes, or a kernel's dual coefficients
    support: list[int] | None = None
    predict_seconds: float | None = None
    predictions: list[float] | None = None
    model: Model | None = None

    def predict(self, X: Floats) -> Floats:
        return X @ self.weights + self.intercept


@dataclass(frozen=True)
class Problem:
    """A peer's fit is None if it is absent, or was stopped because it could not `beat` a time."""

    setting: Setting
    X: Floats
    y: Floats

    @property
    def shape(self) -> str:
        return shape_of(self.X)

    def leastwise(self, **given: Any) -> Fit:
        """The whole fit, from a table to a model with its metrics."""
        options = FitOptions(diagnostics=False, **given)
        seconds, model = best_of(
            lambda: fit(MatrixTable(self.X, extras={"y": self.y}), options, RunContext()),
            self.setting.budget,
        )
        weights = list((model.coefficients or {}).values())
        return Fit(seconds, model.intercept or 0, weights, model=model)

    def estimator(
        self,
        name: str,
        *,
        environment: str | None = None,
        beat: float | None = None,
        predicts: bool = False,
        model_file: Path | None = None,
        **params: Any,
    ) -> Fit | None:
        """`name` is a class with its modules, such as sklearn.svm.SVR."""
        python = python_of(environment or ("onedal" if "sklearnex" in name else "sklearn"))
        if python is None:
            return None
        folder, by_column = self.setting.folder, "Lasso" in name or "ElasticNet" in name
        job: dict[str, Any] = {
            "estimator": name,
            "params": params,
            "order": "F" if by_column else "C",
        }
        job |= {"budget": self.setting.budget, "predicts": predicts, "model_file": model_file}
        (folder / "job.json").write_text(json.dumps(job, default=str))
        np.save(folder / "X.npy", self.X)
        np.save(folder / "y.npy", self.y)
        output = self._run([python, "-m", "benchmarks.peers.fit_estimator", folder], beat)
        return Fit(**json.loads(output)) if output else None

    def cv_glmnet(self, l1_ratio: float, beat: float | None) -> Fit | None:
        if glmnet_version() is None:
            return None
        folder, script = self.setting.folder, ROOT / "benchmarks/peers/cv_glmnet.R"
        np.vstack([self.y, self.X.T]).tofile(folder / "columns.bin")
        arguments = [folder, len(self.y), l1_ratio, self.setting.budget, core_count()]
        if not (output := self._run(["Rscript", script, *arguments], beat)):
            return None
        seconds, intercept, *weights = map(float, output.split())
        return Fit(seconds, intercept, weights)

    def _run(self, command: list[Any], beat: float | None) -> bytes | None:
        return output_of(command, beat and beat + self.setting.budget + _START_SECONDS)


def fastest(rivals: Mapping[str, Callable[..., Fit | None]]) -> tuple[str, Fit | None]:
    winner, best = " or ".join(rivals), None
    for name, rival in rivals.items():
        found = rival(beat=best.seconds if best else None)
        if found and (best is None or found.seconds < best.seconds):
            winner, best = name, found
    return winner, best


def compared(
    work: str,
    target: float,
    ours: Fit,
    peer: str,
    theirs: Fit | None,
    check: Callable[[Fit, Fit], Agreement],
) -> Row:
    if theirs is None:
        return Row(work, target, peer, ours.seconds)
    return Row(work, target, peer, ours.seconds, theirs.seconds, check(ours, theirs))
