"""A nightly job: watch for drift, refit, compare, promote if better, and roll back if need be.

    python examples/nightly.py ALIAS OLDER.csv RECENT.csv [URL]

It fits on the older rows, and judges both models on the recent ones, which neither may have seen.
The alias must exist. Set LEASTWISE_API_KEY if the service has a key.
"""

import hashlib
import os
import sys
import time

import httpx
import pandas as pd


def nightly(api, alias, older, recent):
    live = ask(api, "GET", f"/aliases/{alias}")
    live_id = live["model_id"]

    for column in send(api, "/inspect", recent, model_id=live_id)["columns"]:
        if column["drift"] and column["drift"]["drifted"]:
            print(f"Drift in {column['name']}: {column['drift']['message']}")

    # With this key, running the job again on the same rows does not fit them again.
    key = f"{live_id}-{hashlib.sha256(as_csv(older)).hexdigest()}"
    headers = {"Prefer": "respond-async", "Idempotency-Key": key}
    job = send(api, "/fit", older, headers, like=live_id)
    while job["status"] in ("queued", "running"):
        time.sleep(0.5)
        job = ask(api, "GET", f"/jobs/{job['id']}")
    if job["status"] != "succeeded":
        sys.exit(f"The fit is {job['status']}: {job['error']}")
    new_id = job["model_id"]

    scores = send(api, "/evaluate", recent, model_id=new_id, against=live_id, unseen="average")
    gain = scores["against"]
    print("The gain in RMSE is {rmse_gain:.3g} (95%: {lower:.3g} to {upper:.3g}).".format(**gain))
    if gain["lower"] <= 0:
        print("Kept the live model.")
        return

    promoted = move(api, live, new_id)
    try:  # Call it as its clients do, and check here whatever else they rely on.
        send(api, "/predict", recent, model_id=alias)
    except (RuntimeError, httpx.TransportError) as fault:
        move(api, promoted, live_id)
        sys.exit(f"Rolled back: {fault}")
    print(f"Promoted {new_id}.")


def move(api, alias, model_id):
    """If someone else has moved the alias meanwhile, this fails with a 412."""
    path, headers = f"/aliases/{alias['name']}", {"If-Match": alias["etag"]}
    return ask(api, "PUT", path, json={"model_id": model_id}, headers=headers)


def send(api, path, frame, headers=None, **options):
    files = {"data": ("rows.csv", as_csv(frame))}
    return ask(api, "POST", path, files=files, data=options, headers=headers)


def as_csv(frame):
    return frame.to_csv(index=False).encode()


def ask(api, method, path, **request):
    reply = api.request(method, path, **request)
    if reply.is_error:
        raise RuntimeError(f"{method} {path} gave {reply.status_code}: {reply.text}")
    return reply.json()


def main(alias, older, recent, url="http://localhost:8000"):
    key = os.environ.get("LEASTWISE_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    with httpx.Client(base_url=url, headers=headers, timeout=600) as api:
        nightly(api, alias, pd.read_csv(older), pd.read_csv(recent))  # or pd.read_sql


if __name__ == "__main__":
    main(*sys.argv[1:])
