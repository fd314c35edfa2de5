"""Runs in a peer's environment: /fit as FastAPI, pandas and scikit-learn usually serve it."""

import io
from typing import Annotated, Any

import pandas as pd
from fastapi import Body, FastAPI
from pydantic import BaseModel
from sklearn.linear_model import LassoCV, LinearRegression

app = FastAPI()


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
def fit_lasso(
    content: Annotated[bytes, Body(media_type="application/vnd.apache.parquet")], target: str
) -> dict[str, Any]:
    frame = pd.read_parquet(io.BytesIO(content))
    return fitted(frame.drop(columns=target), frame[target], LassoCV)
