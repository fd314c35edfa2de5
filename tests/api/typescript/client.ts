// Uses the service through types generated from its description. Prints a prediction for each fit.

import createClient from "openapi-fetch";
import type { components, paths } from "./build/api.js";

declare const process: { argv: string[] };
const client = createClient<paths>({ baseUrl: process.argv[2] });

/** A reply that may be a file is typed as a string too. These calls ask for JSON. */
function dataOf<Data extends object>({ data, error }: { data?: Data | string; error?: unknown }): Data {
  if (typeof data !== "object") throw new Error(JSON.stringify(error));
  return data;
}

const tables: components["schemas"]["FitRequest"][] = [
  {
    data: [
      { x: 1, y: 3 },
      { x: 2, y: 5 },
      { x: 4, y: 9 },
    ],
    target: "y",
  },
  { data: { x: [1, 2, 4], y: [3, 5, 9] }, target: "y", algorithm: "ridge", alpha: 0 },
  { X: [[1], [2], [4]], y: [3, 5, 9], columns: ["x"] },
];
const predictions = [];
for (const body of tables) {
  const model = dataOf(await client.POST("/fit", { body }));
  const path = { id: model.id };
  const exported = dataOf(await client.GET("/models/{id}/export", { params: { path } }));
  const { id } = dataOf(await client.POST("/models", { body: exported }));
  const reply = dataOf(await client.POST("/predict", { body: { model_id: id, data: [{ x: 10 }] } }));
  predictions.push(reply.predictions[0]);
}
console.log(JSON.stringify(predictions));
