// Models side by side: which predicts best, and how their columns and settings differ.

import { get } from "./api.js";
import { $, element, fill, tableHead, tableRow, turns } from "./dom.js";
import { heldOut, linkTo, number, percent } from "./format.js";
import { algorithmTitle, labelOf } from "./spec.js";

const MOST_ROWS = 30;
const COLUMN_OPTIONS = ["features", "exclude"]; // the group of columns shows these
const box = $("#comparison");
const newTurn = turns();

export async function compare(ids) {
  const isCurrent = newTurn();
  box.hidden = true;
  if (ids.length < 2) return;
  const models = await Promise.all(ids.map((id) => get(`models/${id}`)));
  if (!isCurrent()) return;
  // The same kind of test for all of them, if there is one.
  const kind = ["test", "cv"].find((one) => models.every(({ metrics }) => metrics[one]));
  const scores = models.map((model) => (kind ? model.metrics[kind] : heldOut(model)));
  const each = (read) => models.map(read);
  const groups = [
    group("On rows that it did not see", [
      ["Average miss (MAE)", scores.map((score) => score?.mae)],
      ["RMSE, which weighs big misses more", scores.map((score) => score?.rmse)],
      ["R²", scores.map((score) => score?.r2)],
      ["Rows tested", scores.map((score) => score?.n)],
    ]),
    group("Fit", [
      ["Algorithm", each(({ algorithm }) => algorithmTitle(algorithm))],
      ["Rows", each((model) => model.n_rows)],
      [
        "Findings",
        each(({ diagnostics }) => diagnostics?.findings.map(({ code }) => code.replace("_", "-"))),
      ],
    ]),
    group(
      "Columns that differ",
      differing(each(({ features }) => features.map(({ name, type }) => [name, type]))),
    ),
    group("Settings that differ", differing(each(settingsOf))),
    group(
      "Coefficients that differ",
      differing(each(({ coefficients }) => Object.entries(coefficients ?? {}))),
    ),
  ];
  const verdict = element("p", { className: "verdict" }, verdictOn(models, scores, kind));
  fill(box, [verdict, element("table", {}, tableHead("Model", ...each(linkTo)), groups)]);
  box.hidden = false;
}

function verdictOn(models, scores, kind) {
  const agree = (read) => new Set(models.map(read)).size === 1;
  if (!agree(({ target }) => target) || !agree(({ params }) => params.quantile ?? 0.5)) {
    return "They predict different things, so none is the winner.";
  }
  if (!scores.every(Boolean))
    return "Not all were tested on rows that they did not see, so none is the winner.";
  const [measure, name] = scores.every(({ pinball }) => pinball != null)
    ? ["pinball", "pinball loss"]
    : ["rmse", "RMSE"];
  const [best, next] = scores.toSorted((a, b) => a[measure] - b[measure]);
  const gain = 1 - best[measure] / next[measure];
  if (!(gain > 0.005)) return "The best two predict equally well.";
  const testOf = ({ data, params }, place) =>
    [data?.sha256, scores[place].n, params.cv_strategy, params.weights].join();
  const caution = " They were tested on different rows, so check them on one later file before you choose.";
  const nearest = scores.toSorted((a, b) => a.mae - b.mae)[0];
  const isSteadier = measure === "rmse" && nearest.mae < 0.98 * best.mae;
  return [
    linkTo(models[scores.indexOf(best)]),
    ` predicts best: its ${name} is ${percent(gain)} below the next one's.`,
    isSteadier && [
      " ",
      linkTo(models[scores.indexOf(nearest)]),
      " is usually closer, but has larger big misses.",
    ],
    !(kind && agree(testOf)) && caution,
  ];
}

const settingsOf = ({ params }) =>
  Object.entries(params)
    .filter(([name]) => !COLUMN_OPTIONS.includes(name))
    .map(([name, value]) => [labelOf(name), value]);

/** From each model's pairs of name and value: a row for each name whose values are not all alike. */
function differing(pairs) {
  const maps = pairs.map((own) => new Map(own));
  const names = new Set(maps.flatMap((map) => [...map.keys()]));
  const rows = [...names].map((name) => [name, maps.map((map) => map.get(name))]);
  return rows.filter(([, values]) => new Set(values.map(textOf)).size > 1);
}

function textOf(value) {
  if (Array.isArray(value)) return value.join(", ") || "none";
  return value == null || typeof value === "number" ? number(value) : String(value);
}

function group(title, rows) {
  if (!rows.length) return null;
  const cut = rows.length > MOST_ROWS ? `: the first ${MOST_ROWS} of ${number(rows.length)}` : "";
  const heading = element("th", { scope: "rowgroup", colSpan: rows[0][1].length + 1 }, title, cut);
  const lines = rows.slice(0, MOST_ROWS).map(([name, values]) => tableRow(name, ...values.map(textOf)));
  return element("tbody", {}, element("tr", {}, heading), lines);
}
