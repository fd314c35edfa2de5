// Models side by side: their errors, the settings that differ, and their coefficients.

import { get } from "./api.js";
import { $, element, fill, turns } from "./dom.js";
import { bestMetrics, number, titleOf } from "./format.js";

const MOST_TERMS = 30;
const box = $("#comparison");
const newTurn = turns();

export async function compare(ids) {
  const isCurrent = newTurn();
  box.hidden = true;
  if (ids.length < 2) return;
  const models = await Promise.all(ids.map((id) => get(`models/${id}`)));
  if (!isCurrent()) return;
  const titles = models.map((model) => element("th", { scope: "col" }, titleOf(model)));
  const head = element("thead", {}, element("tr", {}, element("td"), titles));
  const sameTarget = models.every((model) => model.target === models[0].target);
  const caution = sameTarget ? "" : " Their targets differ, so their errors don't compare.";
  const caption = element("caption", {}, `Side by side.${caution}`);
  fill(box, [element("table", {}, caption, head, scores(models), settings(models), terms(models))]);
  box.hidden = false;
}

function scores(models) {
  const each = (read) => models.map((model) => read(model, bestMetrics(model)));
  return group("Fit", [
    ["Algorithm", each((model) => model.algorithm)],
    ["Rows", each((model) => model.n_rows)],
    ["Features", each((model) => model.features.length)],
    ["RMSE", each((_, metrics) => metrics.rmse)],
    ["MAE", each((_, metrics) => metrics.mae)],
    ["R²", each((_, metrics) => metrics.r2)],
    ["Scored on", each((_, metrics) => metrics.kind)],
    ["Findings", each(({ diagnostics }) => diagnostics?.findings.map(({ code }) => code))],
  ]);
}

function settings(models) {
  const differs = ([, values]) => new Set(values.map(textOf)).size > 1;
  return group("Settings that differ", byName(models.map((model) => model.params)).filter(differs));
}

function terms(models) {
  const rows = byName(models.map((model) => model.coefficients ?? {}));
  const cut = rows.length > MOST_TERMS ? `: the first ${MOST_TERMS} of ${number(rows.length)}` : "";
  return group(`Coefficients${cut}`, rows.slice(0, MOST_TERMS));
}

/** A row for every name that any of the objects has. */
function byName(objects) {
  const maps = objects.map((object) => new Map(Object.entries(object)));
  const names = new Set(maps.flatMap((map) => [...map.keys()]));
  return [...names].map((name) => [name, maps.map((map) => map.get(name))]);
}

function textOf(value) {
  if (Array.isArray(value)) return value.join(", ") || "none";
  return value == null || typeof value === "number" ? number(value) : String(value);
}

function group(title, rows) {
  if (!rows.length) return null;
  const heading = element("th", { scope: "rowgroup", colSpan: rows[0][1].length + 1 }, title);
  const lines = rows.map(([name, values]) => {
    const cells = values.map((value) => element("td", {}, textOf(value)));
    return element("tr", {}, element("th", { scope: "row" }, name), cells);
  });
  return element("tbody", {}, element("tr", {}, heading), lines);
}
