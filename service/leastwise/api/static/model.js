// The view of one model: its tabs, and the ways to fit it again.

import { get } from "./api.js";
import { offerFilePrediction } from "./batch.js";
import { $, $$, element, fill, turns } from "./dom.js";
import { refit } from "./fit.js";
import { addressOf, titleOf } from "./format.js";
import { reporting } from "./messages.js";
import { offerPrediction } from "./predict.js";
import { showReport } from "./report.js";
import { FIT_OPTIONS } from "./spec.js";

const section = $("#model section");
const newTurn = turns();
let shownId = null;

/** `reference` is an id or an alias. */
export function showModel(reference, tab) {
  const isCurrent = newTurn();
  for (const panel of $$("[data-panel]")) panel.hidden = panel.dataset.panel !== tab;
  for (const link of $$("[data-tab]")) {
    link.href = addressOf(reference) + (link.dataset.tab === "report" ? "" : `/${link.dataset.tab}`);
    link.ariaCurrent = link.dataset.tab === tab ? "page" : null;
  }
  section.hidden = reference !== shownId;
  return reporting($("#model-problem"), async () => {
    const model = await get(`models/${reference}`);
    if (!isCurrent()) return;
    document.title = `${titleOf(model)} · Leastwise`;
    section.hidden = false;
    if (model.id !== shownId) open(model);
  });
}

function open(model) {
  shownId = model.id;
  $("#model-title").textContent = titleOf(model);
  $("#model-title").focus();
  $("#refit").hidden = !model.request;
  $("#refit").onclick = () => refit(model, requestOf(model));
  offerAdvice(model);
  offerFilePrediction(model);
  offerPrediction(model);
  showReport(model);
}

/** A request that named no algorithm got the service's default, which is not the page's. */
const requestOf = (model) => ({ algorithm: model.algorithm, ...model.request });

function offerAdvice(model) {
  const findings = (model.request && model.diagnostics?.findings) || [];
  // Advice with no options is that for which only the user can choose the values.
  const ready = findings.flatMap(({ advice }) => advice).filter(({ options }) => Object.keys(options).length);
  const distinct = new Map(ready.map(({ text, options }) => [text, options]));
  const buttons = [...distinct].map(([text, options]) => {
    const onclick = () => refit(model, advised(model, options), { atOnce: true });
    return element("button", { onclick }, text);
  });
  fill($("#advice"), [
    buttons.length && element("span", { className: "quiet" }, "Follow the advice and fit again:"),
    buttons,
  ]);
}

/** The model's request with the advice's options in it. A list is added to, and a null takes one out. */
function advised(model, changes) {
  const request = requestOf(model);
  for (const [name, value] of Object.entries(changes)) {
    const isList = FIT_OPTIONS[name].type === "array";
    if (value === null) delete request[name];
    else request[name] = isList ? [...new Set([request[name] ?? [], value].flat())] : value;
  }
  return request;
}
