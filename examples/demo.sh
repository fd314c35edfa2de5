#!/usr/bin/env bash
# Fits penguins' body mass with five algorithms, then predicts, evaluates and deletes.
# Uses the service at $LEASTWISE_URL, or else starts one of its own for the occasion.
set -euo pipefail
table=$(dirname "$0")/penguins.csv

call() { curl --silent --show-error --fail-with-body --noproxy 127.0.0.1 "$@"; }
pick() { python3 -c "import json, sys; reply = json.load(sys.stdin); print($1)"; }

url=${LEASTWISE_URL:-}
if [ -z "$url" ]; then
  port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
  url=http://127.0.0.1:$port
  folder=$(mktemp -d)
  leastwise serve --port "$port" --data-dir "$folder" --no-access-log &
  server=$!
  trap 'kill $server; wait $server || true; rm -r "$folder"' EXIT
  until call "$url/health/ready" >/dev/null 2>&1; do kill -0 $server && sleep 0.2 || exit; done
fi

for algorithm in ols gd ridge lasso svr; do
  echo "== $algorithm"
  model=$(call "$url/fit" -F "data=@$table" -F target=body_mass_g -F algorithm=$algorithm -F cv=5)
  id=$(pick 'reply["id"]' <<<"$model")
  pick '"out-of-fold error: %.0f g" % reply["metrics"]["cv"]["rmse"]' <<<"$model"

  call "$url/predict" -H 'Content-Type: application/json' -d '{
    "model_id": "'"$id"'", "interval": 0.9,
    "data": [{"species": "Gentoo", "island": "Biscoe", "sex": "female", "year": 2009,
              "bill_length_mm": 46.1, "bill_depth_mm": 14.2, "flipper_length_mm": 213}]}' |
    pick '"a female Gentoo:   %.0f g (90%% within %.0f to %.0f)"
           % (*reply["predictions"], *reply["lower"], *reply["upper"])'

  call "$url/evaluate?model_id=$id" -H 'Content-Type: text/csv' --data-binary "@$table" |
    pick '"R² on the table:   %.3f" % reply["metrics"]["r2"]'

  call -X DELETE "$url/models/$id"
done
call "$url/models" | pick '"models left: %d" % len(reply["models"])'
