// A form that asks a model for one prediction.

import { call } from "./api.js";
import { showCurl } from "./curl.js";
import { $, element, fill, filterBy, turns } from "./dom.js";
import { percent, predicted } from "./format.js";
import { recall, remember } from "./memory.js";
import { notesOf, onSubmit } from "./messages.js";

export const COVERAGE = 0.95;
const MANY_COLUMNS = 12;
const [form, search] = [$("#predict"), $("#find-input")];
const newTurn = turns();

/** Asks with an interval, and then without, since not every model has them. */
export async function withIntervalIfAny(ask) {
  return ask({ interval: COVERAGE }).catch((error) => {
    if (error.status !== 422) throw error;
    return ask({});
  });
}

export function offerPrediction(model) {
  const saved = new Map(Object.entries(recall(`inputs:${model.id}`) ?? {}));
  const inputs = model.features.map((feature) => inputFor(feature, String(saved.get(feature.name) ?? "")));
  const row = () =>
    Object.fromEntries(model.features.map(({ name }, place) => [name, valueOf(inputs[place])]));
  fill(
    $("#inputs"),
    model.features.map(({ name }, place) => element("label", {}, element("bdi", {}, name), inputs[place])),
  );
  Object.assign(search, { value: "", hidden: inputs.length <= MANY_COLUMNS });
  search.oninput = () => filterBy(search, $("#inputs"));
  $("#inputs").oninput = () => {
    clear();
    remember(`inputs:${model.id}`, row());
  };
  clear();
  onSubmit(form, async () => {
    const isCurrent = clear();
    const json = { model_id: model.id, data: [row()] };
    if (Object.values(row()).includes(null)) json.unseen = "average";
    await withIntervalIfAny(async (interval) => {
      const request = { path: "predict", method: "POST", json: { ...json, ...interval } };
      const reply = await call(request);
      if (!isCurrent()) return;
      show(model, reply);
      showCurl($("#predict-curl"), request);
    });
  });
}

function clear() {
  for (const box of [$("#prediction"), $(".problem", form), $("#predict-curl")]) box.replaceChildren();
  return newTurn();
}

function inputFor({ type, levels }, value) {
  if (type === "number") {
    // A cell such as $7,209 is sent as text, which the model reads as it did in training.
    return element("input", Number.isFinite(Number(value)) ? { type, step: "any", value } : { value });
  }
  if (type === "date") return element("input", { placeholder: "2024-12-31 or 2024-12-31 18:30", value });
  const select = element(
    "select",
    {},
    ["", ...levels].map((level) => new Option(level, level)),
  );
  select.value = levels.includes(value) ? value : "";
  return select;
}

function valueOf(input) {
  if (input.value === "") return null;
  return input.type === "number" ? input.valueAsNumber : input.value;
}

function show(model, { predictions, lower, upper, warnings }) {
  const [value, from, to] = predicted(model, predictions[0], lower?.[0], upper?.[0]);
  fill($("#prediction"), [
    element("bdi", {}, model.target),
    " = ",
    element("strong", {}, value),
    lower && element("small", {}, `${percent(COVERAGE)} interval: ${from} to ${to}`),
    element("span", { className: "warning" }, notesOf(warnings)),
  ]);
}
