#!/usr/bin/env python3
"""Prints chosen fields of a JSON reply, with numbers rounded to three digits.

curl -s localhost:8000/models/live | examples/show.py metrics.cv.rmse warnings.0.message
"""

import json
import sys

reply = json.load(sys.stdin, parse_float=lambda text: float(f"{float(text):.3g}"))
for path in sys.argv[1:]:
    value = reply
    for key in path.split("."):
        value = value[int(key) if key.isdigit() else key]
    print(path, "=", value)
