"""The kinds of fitted function. `Predictor.function` lists them."""
