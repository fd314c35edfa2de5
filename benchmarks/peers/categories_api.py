"""Runs in a peer's environment: /fit by the libraries that specialise in categories."""

import io
from typing import Annotated, Any

import pandas as pd
import pyfixest
from fastapi import Body, FastAPI, Query
from glum import GeneralizedLinearRegressor

app = FastAPI()

Parquet = Annotated[bytes, Body(media_type="application/vnd.apache.parquet")]
Names = Annotated[list[str], Query()]


@app.post("/fit/pyfixest")
def fit_pyfixest(content: Parquet, target: str, categorical: Names) -> dict[str, Any]:
    frame = pd.read_parquet(io.BytesIO(content))
    numbers = frame.columns.drop([target, *categorical])
    formula = f"{target} ~ {' + '.join(numbers)} | {' + '.join(categorical)}"
    model = pyfixest.feols(formula, frame, vcov="iid", copy_data=False, lean=True)
    return {"weights": model.coef()[numbers].tolist()}


@app.post("/fit/glum")
def fit_glum(content: Parquet, target: str, categorical: Names) -> dict[str, Any]:
    frame = pd.read_parquet(io.BytesIO(content)).astype(dict.fromkeys(categorical, "category"))
    X = frame.drop(columns=target)
    model = GeneralizedLinearRegressor(alpha=0, drop_first=True).fit(X, frame[target])
    weights = pd.Series(model.coef_, model.feature_names_)
    return {"weights": weights[X.columns.drop(categorical)].tolist()}
