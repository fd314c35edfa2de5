// Predictions for a file, as a spreadsheet; and how well the model still fits that file's rows.

import { aliasesInUse } from "./aliases.js";
import { call, send } from "./api.js";
import { showCurl } from "./curl.js";
import { $, element, fill, offerDownload, tableHead, tableRow, turns } from "./dom.js";
import { fileBox } from "./filebox.js";
import { counted, dateOf, heldOut, linkTo, number, percent, predicted } from "./format.js";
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
    options: { model_id: model.id, ...reading, ...more },
  });
  const folded = (name) => name.toLowerCase().replace(/\s/g, "");
  const hasTruth = table.columns.some(
    ({ name, examples }) => folded(name) === folded(model.target) && examples.length,
  );
  fill(outcome, [
    part("Predictions", () => predictions(model, table, requestTo)),
    hasTruth && part("How well it did", () => evaluation(model, requestTo)),
    part("Has the data changed?", () => drift(requestTo)),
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
  let options;
  // Only a JSON reply has the warnings' messages, and only a CSV reply has the cells as they were sent.
  const reply = await withIntervalIfAny((interval) => {
    options = { unseen: "average", on_error: "null", ...interval };
    return call(requestTo("predict", options));
  });
  const request = { ...requestTo("predict", { ...options, keep }), headers: { accept: "text/csv" } };
  const response = await send(request);
  const csv = model.target_type === "date" ? withDates(await response.text(), keep) : await response.blob();
  const content = new Blob([BYTE_ORDER_MARK, csv], { type: "text/csv" });
  const link = element("a", { className: "button primary" }, "Download the predictions");
  offerDownload(link, content, `${request.file.name.replace(/\.\w+(\.gz)?$/, "")}-predictions.csv`);
  const contents = `Your columns, then the prediction${reply.lower ? ` and its ${percent(COVERAGE)} interval` : ""}.`;
  const curl = element("div");
  showCurl(curl, request);
  return [
    element("div", { className: "actions" }, link, contents),
    element("p", { className: "warning" }, notesOf(cautionsOf(reply, names).slice(0, MOST_NOTES))),
    preview(model, reply),
    curl,
  ];
}

/** The service predicts a date as a count of days. Every number after the kept columns is one. */
function withDates(csv, keep) {
  let column = 0;
  return csv.replace(/((?:"[^"]*")+|[^,\n]*)([,\n])/g, (_, cell, end) => {
    const isDays = column >= keep.length && cell !== "" && Number.isFinite(Number(cell));
    column = end === "," ? column + 1 : 0;
    return (isDays ? dateOf(Number(cell), true) : cell) + end;
  });
}

function cautionsOf({ predictions, errors, warnings }, names) {
  const failed = counted(predictions.filter((value) => value === null).length, "row");
  const messages = [
    errors.length &&
      `${failed} got no prediction, and the download says why. The first: ${errors[0].message}`,
    ...names.map(
      (name) =>
        ADDED_COLUMNS.includes(name) && `Your column '${name}' is left out: the download has its own.`,
    ),
  ];
  // Warnings that are about no column are about reading the file, and stand above already.
  return [
    ...messages.filter(Boolean).map((message) => ({ message })),
    ...warnings.filter(({ column }) => column),
  ];
}

function preview(model, { predictions, lower, upper }) {
  const rows = predictions.slice(0, PREVIEW_ROWS).map((value, row) => {
    const [middle, from, to] = predicted(model, value, lower?.[row], upper?.[row]);
    return tableRow(number(row + 1), middle, lower && value !== null && `${from} to ${to}`);
  });
  const caption = element("caption", {}, `The first ${rows.length} of ${counted(predictions.length, "row")}`);
  return element("table", {}, caption, tableHead("Row", model.target, lower && "Interval"), rows);
}

async function evaluation(model, requestTo) {
  const evaluate = (more) => call(requestTo("evaluate", { unseen: "average", ...more }));
  const { metrics, coverage } = await withIntervalIfAny(evaluate);
  const expected = heldOut(model);
  const rival = (await aliasesInUse()).find(
    (alias) => alias.model?.target === model.target && alias.model.id !== model.id,
  );
  // The file need not have the columns that the other model wants.
  const compared = rival && (await evaluate({ against: rival.model.id }).catch(() => null));
  return [
    element(
      "p",
      {},
      `On the ${counted(metrics.n, "row")} with a true value, it is off by `,
      element("b", {}, number(metrics.mae)),
      ` on average${expected ? `, against ${number(expected.mae)} when it was tested` : ""}.`,
      coverage != null && ` ${percent(coverage)} of them are inside their ${percent(COVERAGE)} interval.`,
      element("small", {}, `RMSE ${number(metrics.rmse)} · R² ${number(metrics.r2, 3)}`),
    ),
    compared && againstRival(rival, compared.against),
  ];
}

function againstRival({ name, model }, { metrics, lower, upper }) {
  const how = lower > 0 ? "better than" : upper < 0 ? "worse than" : "about as well as";
  return element(
    "p",
    {},
    `It does ${how} `,
    linkTo(model),
    `, which is in use as ${name} and has an RMSE of ${number(metrics.rmse)} here.`,
  );
}

async function drift(requestTo) {
  const { columns } = await call(requestTo("inspect"));
  const drifts = columns
    .filter((column) => column.drift)
    .map((column) => ({ name: column.name, ...column.drift }));
  if (!drifts.length) return "There is no telling: the model keeps no summary of these columns.";
  const drifted = drifts.filter((one) => one.drifted).sort((a, b) => b.score - a.score);
  if (!drifted.length) return "No column differs from training by more than chance allows.";
  const items = drifted.map(({ name, message }) =>
    element("li", {}, element("bdi", {}, name), `: ${message}`),
  );
  return [`Yes, in ${counted(drifted.length, "column")}:`, element("ul", { className: "limited" }, items)];
}
