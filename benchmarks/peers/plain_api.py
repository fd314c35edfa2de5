"""Runs in a peer's environment: /fit as FastAPI, pandas and scikit-learn usually serve it."""

import io
from typing import Annotated, Any

import pandas as pd
from fastapi import Body, FastAPI
from pydantic import BaseModel
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LassoCV, LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

app = FastAPI()
nystroem = make_pipeline(StandardScaler(), Nystroem(n_components=1000, random_state=0), Ridge())

Parquet = Annotated[bytes, Body(media_type="application/vnd.apache.parquet")]


class Matrix(BaseModel):
    X: list[list[float]]
    y: list[float]


def fitted(X: Any, y: Any, estimator: Any = LinearRegression) -> dict[str, Any]:
    model = estimator().fit(X, y)
    return {"intercept": float(model.intercept_), "weights": model.coef_.tolist()}


@app.post("/fit/json")
def fit_json(body: Matrix) -> dict[str, Any]:
    return fitted(body.X, body.y)


@app.post("/fit/csv")
def fit_csv(content: Annotated[bytes, Body(media_type="text/csv")], target: str) -> dict[str, Any]:
    frame = pd.read_csv(io.BytesIO(content))
    return fitted(frame.drop(columns=target), frame[target])


@app.post("/fit/lasso")
def fit_lasso(content: Parquet, target: str) -> dict[str, Any]:
    frame = pd.read_parquet(io.BytesIO(content))
    return fitted(frame.drop(columns=target), frame[target], LassoCV)


@app.post("/fit/nystroem")
def fit_nystroem(content: Parquet, target: str) -> None:
    frame = pd.read_parquet(io.BytesIO(content))
    nystroem.fit(frame.drop(columns=target), frame[target])


@app.post("/predict/nystroem")
def predict_nystroem(content: Parquet) -> dict[str, Any]:
    frame = pd.read_parquet(io.BytesIO(content))
    return {"predictions": nystroem.predict(frame[nystroem.feature_names_in_]).tolist()}
