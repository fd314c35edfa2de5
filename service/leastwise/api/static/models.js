// The stored models: open, compare, promote and delete them.

import { get, send } from "./api.js";
import { compare } from "./compare.js";
import { showCurl } from "./curl.js";
import { $, element, fill, onSubmit, reporting, turns } from "./dom.js";
import { bestMetrics, counted, number, titleOf } from "./format.js";
import { offerPrediction } from "./predict.js";
import { showReport } from "./report.js";

const PAGE_SIZE = 20;
const attempt = (action) => reporting($("#models-problem"), action);
const compared = new Set();
const newTurn = turns();
let aliases = [];
let openId = null;

export function listModels() {
  return attempt(async () => {
    aliases = (await get("aliases")).aliases;
    fill($("#aliases"), aliases.map(({ name }) => new Option(name)));
    await showPage([], "");
  });
}

export async function openModel(id) {
  const isCurrent = newTurn();
  const model = await get(`models/${id}`);
  if (!isCurrent()) return;
  openId = id;
  for (const item of $("#model-list").children) item.ariaCurrent = item.dataset.id === id;
  $("#model").hidden = false;
  $("#model-title").textContent = titleOf(model);
  offerPrediction(model);
  $("#model-title").focus({ preventScroll: true });
  $("#model").scrollIntoView();
  await showReport(model);
}

async function showPage(earlier, query) {
  const page = await get(`models?limit=${PAGE_SIZE}${query}`);
  const models = [...earlier, ...page.models];
  fill($("#model-list"), models.map(itemOf));
  $("#no-models").hidden = models.length > 0;
  $("#more").hidden = !page.next;
  $("#more").onclick = () => attempt(() => showPage(models, `&cursor=${page.next}`));
}

function itemOf(model) {
  const { id, algorithm, n_rows, created_at } = model;
  const title = titleOf(model);
  const { rmse, r2, kind } = bestMetrics(model);
  const when = new Date(created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const action = (text, onclick) => element("button", { onclick, ariaLabel: `${text} ${title}` }, text);
  const tick = element("input", { type: "checkbox", checked: compared.has(id), ariaLabel: `Compare ${title}` });
  tick.onchange = () => setCompared(id, tick.checked);
  const item = element(
    "li",
    { ariaCurrent: id === openId },
    element(
      "div",
      {},
      element("button", { className: "link", onclick: () => attempt(() => openModel(id)) }, title),
      aliases.filter((alias) => alias.model_id === id).map(tagOf),
      element("small", {}, `${algorithm} · ${counted(n_rows, "row")} · ${when}`),
    ),
    element("div", {}, `RMSE ${number(rmse)} · R² ${number(r2, 3)}`, element("small", {}, kind)),
    element(
      "div",
      { className: "actions" },
      element("label", { className: "check" }, tick, "Compare"),
      action("Promote", () => promote(model)),
      action("Delete", () => deleteModel(model)),
    ),
  );
  item.dataset.id = id;
  return item;
}

function tagOf({ name }) {
  const request = { path: `aliases/${name}`, method: "DELETE" };
  const onclick = () => confirmChange($("#delete-dialog"), `the alias ${name}`, () => request);
  const remove = element("button", { onclick, ariaLabel: `Delete the alias ${name}` }, "×");
  return element("span", { className: "tag" }, name, remove);
}

function setCompared(id, isCompared) {
  if (isCompared) compared.add(id);
  else compared.delete(id);
  attempt(() => compare([...compared]));
}

function promote(model) {
  confirmChange($("#promote-dialog"), titleOf(model), () => ({
    path: `aliases/${encodeURIComponent($("#alias").value.trim())}`,
    method: "PUT",
    json: { model_id: model.id },
  }));
}

function deleteModel(model) {
  const request = { path: `models/${model.id}`, method: "DELETE" };
  confirmChange($("#delete-dialog"), titleOf(model), () => request, () => {
    setCompared(model.id, false);
    if (openId === model.id) $("#model").hidden = true;
  });
}

/** The dialog stays open, with the service's message, until the change is made or cancelled. */
function confirmChange(dialog, subject, requestOf, afterwards) {
  $("bdi", dialog).textContent = subject;
  $(".problem", dialog).replaceChildren();
  $("[type=button]", dialog).onclick = () => dialog.close();
  onSubmit($("form", dialog), async () => {
    const request = requestOf();
    await send(request);
    dialog.close();
    afterwards?.();
    showCurl($("#models-curl"), request);
    $("#models h2").focus(); // the button that had the focus is about to be replaced
    await listModels();
  });
  dialog.showModal();
}
