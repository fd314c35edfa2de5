// Predictions for a file, as a spreadsheet; and how well the model still fits that file's rows.

import { call, send } from "./api.js";
import { showCurl } from "./curl.js";
import { $, element, fill, offerDownload, tableHead, tableRow, turns } from "./dom.js";
import { fileBox } from "./filebox.js";
import { counted, heldOut, number, percent, predicted } from "./format.js";
import { notesOf, reporting } from "./messages.js";
import { COVERAGE, withIntervalIfAny } from "./predict.js";

const PREVIEW_ROWS = 5;
const MOST_NOTES = 8;
const ADDED_COLUMNS = ["prediction", "lower", "upper", "error"];
const BYTE_ORDER_MARK = "\uFEFF"; // without it, Excel does not read CSV as UTF-8
const outcome = $("#outcome");
const newTurn = turns();

export function offerFilePrediction(model) {
  outcome.replaceChildren();
  const isCurrent = newTurn();
  fileBox($("#later-file"), (source) => isCurrent() && showOutcome(model, source));
}

function showOutcome(model, { file, reading, table }) {
  const requestTo = (path, more) => ({
    path,
    method: "POST",
    file,
    options: { model_id: model.id, unseen: "average", ...reading, ...more },
  });
  const folded = (name) => name.toLowerCase().replace(/\s/g, "");
  const hasTruth = table.columns.some(({ name, examples }) => folded(name) === folded(model.target) && examples.length);
  fill(outcome, [
    part("Predictions", () => predictions(model, table, requestTo)),
    hasTruth && part("How well it did", () => evaluation(model, requestTo)),
    table.columns.some(({ drift }) => drift) && part("Has the data changed?", async () => drift(table)),
  ]);
}

/** A heading, over what `contents` resolves to or why it failed. */
function part(title, contents) {
  const body = element("div", { role: "status" }, "Working…");
  const problem = element("div", { className: "problem", role: "alert" });
  reporting(problem, contents).then((nodes) => fill(body, [nodes]));
  return [element("h3", {}, title), body, problem];
}

async function predictions(model, table, requestTo) {
  const names = table.columns.map(({ name }) => name);
  const keep = names.filter((name) => !ADDED_COLUMNS.includes(name));
  // Only a JSON reply has the warnings' messages, and only a CSV reply has the cells as they were sent.
  const [reply, options] = await withIntervalIfAny(async (interval) => [
    await call(requestTo("predict", interval)),
    interval,
  ]);
  const request = { ...requestTo("predict", { ...options, keep }), headers: { accept: "text/csv" } };
  const content = new Blob([BYTE_ORDER_MARK, await (await send(request)).blob()], { type: "text/csv" });
  const link = element("a", { className: "button primary" }, "Download the predictions");
  const curl = element("div");
  showCurl(curl, request);
  const replaced = names.filter((name) => !keep.includes(name));
  return [
    element(
      "div",
      { className: "actions" },
      offerDownload(link, content, `${request.file.name.replace(/\.\w+(\.gz)?$/, "")}-predictions.csv`),
      `Your columns, then the prediction${reply.lower ? ` and its ${percent(COVERAGE)} interval` : ""}.`,
    ),
    element(
      "p",
      { className: "warning" },
      replaced.map((name) => element("small", {}, `Your column “${name}” is left out, since the download has its own.`)),
      notesOf(reply.warnings.filter(({ column }) => column).slice(0, MOST_NOTES)),
    ),
    preview(model, reply),
    curl,
  ];
}

function preview(model, { predictions, lower, upper }) {
  const rows = predictions.slice(0, PREVIEW_ROWS).map((value, row) => {
    const [middle, from, to] = predicted(model, value, lower?.[row], upper?.[row]);
    return tableRow(number(row + 1), middle, lower && `${from} to ${to}`);
  });
  const caption = element("caption", {}, `The first ${rows.length} of ${counted(predictions.length, "row")}`);
  return element("table", {}, caption, tableHead("Row", model.target, lower && "Interval"), rows);
}

async function evaluation(model, requestTo) {
  const { metrics } = await call(requestTo("evaluate"));
  const expected = heldOut(model);
  return element(
    "p",
    {},
    `On the ${counted(metrics.n, "row")} with a true value, it is off by `,
    element("b", {}, number(metrics.mae)),
    ` on average${expected ? `, against ${number(expected.mae)} when it was tested` : ""}.`,
    element("small", {}, `RMSE ${number(metrics.rmse)} · R² ${number(metrics.r2, 3)}`),
  );
}

function drift({ columns }) {
  const drifted = columns.filter(({ drift }) => drift?.drifted);
  if (!drifted.length) return element("p", {}, "No. Each column looks as it did in training.");
  const items = drifted.map(({ drift }) => element("li", {}, drift.message));
  return [element("p", {}, `Yes, in ${counted(drifted.length, "column")}:`), element("ul", { className: "limited" }, items)];
}
