// A form that asks a model for one prediction.

import { call } from "./api.js";
import { showCurl } from "./curl.js";
import { $, element, fill, onSubmit, turns } from "./dom.js";
import { number } from "./format.js";
import { exampleOf } from "./table.js";

const newTurn = turns();

export function offerPrediction(model) {
  const inputs = model.features.map(inputFor);
  const labelled = ({ name }, place) => element("label", {}, element("bdi", {}, name), inputs[place]);
  fill($("#inputs"), model.features.map(labelled));
  clear();
  onSubmit($("#predict"), async () => {
    const isCurrent = clear();
    const cells = model.features.map(({ name }, place) => [name, valueOf(inputs[place])]);
    const json = { model_id: model.id, data: [Object.fromEntries(cells)], interval: 0.95 };
    if (cells.some(([, value]) => value === null)) json.unseen = "average";
    const request = { path: "predict", method: "POST", json };
    const reply = await call(request).catch((error) => {
      if (error.status !== 422) throw error;
      delete json.interval; // not every model has intervals
      return call(request);
    });
    if (!isCurrent()) return;
    show(model, reply);
    showCurl($("#predict-curl"), request);
  });
}

function clear() {
  for (const id of ["#prediction", "#predict-problem", "#predict-curl"]) $(id).replaceChildren();
  return newTurn();
}

function inputFor({ name, type, levels }) {
  const example = exampleOf(name) ?? "";
  if (type === "number") {
    // A cell such as $7,209 is sent as text, which the model reads as it did in training.
    const isPlain = Number.isFinite(Number(example));
    return element("input", isPlain ? { type, step: "any", value: example } : { value: example });
  }
  if (type === "date") {
    return element("input", { placeholder: "2024-12-31 or 2024-12-31 18:30", value: example });
  }
  const select = element("select", {}, ["", ...levels].map((level) => new Option(level, level)));
  select.value = levels.includes(example) ? example : "";
  return select;
}

function valueOf(input) {
  if (input.value === "") return null;
  return input.type === "number" ? input.valueAsNumber : input.value;
}

function show(model, { predictions, lower, upper, warnings }) {
  fill($("#prediction"), [
    element("bdi", {}, model.target),
    " = ",
    element("strong", {}, number(predictions[0], 5)),
    lower && element("small", {}, `95% interval: ${number(lower[0])} to ${number(upper[0])}`),
    warnings.map((warning) => element("small", { className: "warning" }, warning.message)),
  ]);
}
