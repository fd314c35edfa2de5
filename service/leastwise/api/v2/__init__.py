"""The Open Inference Protocol, which KServe, Triton and MLServer clients speak."""
