// The form that sets up a fit.

import { send } from "./api.js";
import { readColumns, showColumns } from "./columns.js";
import { $, $$, fill } from "./dom.js";
import { readFields, showFields } from "./fields.js";
import { fileBox } from "./filebox.js";
import { fileOf, startJob } from "./jobs.js";
import { recall, remember } from "./memory.js";
import { FIT_OPTIONS, READING, algorithmTitle, isUsedBy } from "./spec.js";

const EXAMPLE = { name: "penguins.csv", target: "body_mass_g" };
const ELSEWHERE = [
  "data",
  "source",
  "like",
  "target",
  "algorithm",
  "name",
  "features",
  "exclude",
  "categorical",
];
const MORE = Object.keys(FIT_OPTIONS).filter((name) => ![...ELSEWHERE, ...READING].includes(name));

const [form, more] = [$("#fit"), $("#more-options")];
const { algorithm, name: modelName } = form.elements;
const box = fileBox($("#training-file"), showSetup);
let source = null;

export function offerFit() {
  const names = new Set(["auto", ...FIT_OPTIONS.algorithm.enum]);
  fill(
    algorithm,
    [...names].map((name) => new Option(algorithmTitle(name), name)),
  );
  algorithm.onchange = showOwnOptions;
  form.onchange = $("#setup").onchange = () => remember(`setup:${source.file.name}`, readSetup());
  form.onsubmit = (event) => {
    event.preventDefault();
    fit();
  };
  $("#example").onclick = async () => {
    const content = await (await send({ path: `static/${EXAMPLE.name}` })).blob();
    await box.open(new File([content], EXAMPLE.name), { target: EXAMPLE.target });
  };
}

/** Sets the form to `options`, for the file that a model came from. After a reload, asks for it. */
export function refit(model, options, { atOnce = false } = {}) {
  const preset = { ...options, atOnce };
  location.hash = "";
  if (fileOf(model.id)) box.open(fileOf(model.id), preset);
  else box.choose(preset);
}

/** Each file has a setup of its own, which comes back when the file is chosen again. */
function showSetup(read, preset) {
  source = read;
  const options = preset ?? recall(`setup:${source.file.name}`) ?? {};
  showColumns(source.table.columns, options);
  showFields(more, MORE, options);
  algorithm.value = options.algorithm ?? "auto";
  modelName.value = options.name ?? "";
  showOwnOptions();
  remember(`setup:${source.file.name}`, readSetup());
  $("#fit-curl").replaceChildren();
  form.hidden = $("#setup").hidden = false;
  if (options.atOnce) fit();
}

function showOwnOptions() {
  for (const field of $$("fieldset", more)) {
    field.hidden = field.disabled = !isUsedBy(algorithm.value, field.elements[0].name);
  }
}

const readSetup = () => ({ ...readFields(form), ...readColumns(), ...readFields(more) });

function fit() {
  const { file, reading, table } = source;
  const options = { ...readSetup(), ...reading };
  const examples = Object.fromEntries(table.columns.map(({ name, examples }) => [name, examples[0]]));
  startJob({ path: "fit", method: "POST", file, options }, examples);
}
