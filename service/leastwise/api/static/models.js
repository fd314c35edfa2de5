// The list of stored models, from which they are opened, compared, promoted and deleted.

import { get } from "./api.js";
import { aliasesOf, confirmChange, promote, showAliases } from "./aliases.js";
import { compare } from "./compare.js";
import { $, element, fill, turns } from "./dom.js";
import { counted, heldOut, linkTo, number, titleOf, when } from "./format.js";
import { reporting } from "./messages.js";
import { algorithmTitle } from "./spec.js";

const PAGE_SIZE = 20;
const attempt = (action) => reporting($("#models-problem"), action);
const compared = new Set();
const newTurn = turns();

/** Models that are in use stay at the top, however old they are. */
export function listModels() {
  return attempt(async () => showPage(await showAliases(listModels), ""));
}

async function showPage(earlier, query) {
  const isCurrent = newTurn();
  const page = await get(`models?limit=${PAGE_SIZE}${query}`);
  if (!isCurrent()) return;
  const models = [...new Map([...earlier, ...page.models].map((model) => [model.id, model])).values()];
  fill($("#model-list"), models.map(itemOf));
  $("#no-models").hidden = models.length > 0;
  $("#more").hidden = !page.next;
  $("#more").onclick = () => attempt(() => showPage(models, `&cursor=${page.next}`));
}

function itemOf(model) {
  const { id, algorithm, n_rows, created_at } = model;
  const title = titleOf(model);
  const { mae, r2 } = heldOut(model) ?? model.metrics.train;
  const action = (text, onclick) => element("button", { onclick, ariaLabel: `${text} ${title}` }, text);
  const tick = element("input", {
    type: "checkbox",
    checked: compared.has(id),
    ariaLabel: `Compare ${title}`,
  });
  tick.onchange = () => setCompared(id, tick.checked);
  return element(
    "li",
    {},
    element(
      "div",
      {},
      linkTo(model),
      aliasesOf(id).map((name) => element("span", { className: "tag" }, name)),
      element("small", {}, `${algorithmTitle(algorithm)} · ${counted(n_rows, "row")} · ${when(created_at)}`),
    ),
    element(
      "div",
      {},
      `Off by ${number(mae)} · R² ${number(r2, 3)}`,
      element("small", {}, heldOut(model) ? "on rows it did not see" : "on its own training rows"),
    ),
    element(
      "div",
      { className: "actions" },
      element("label", { className: "check" }, tick, "Compare"),
      action("Promote", () => promote(model, listModels)),
      action("Delete", () => deleteModel(model)),
    ),
  );
}

function setCompared(id, isCompared) {
  if (isCompared) compared.add(id);
  else compared.delete(id);
  attempt(() => compare([...compared]));
}

function deleteModel(model) {
  const request = { path: `models/${model.id}`, method: "DELETE" };
  confirmChange(
    $("#delete-dialog"),
    titleOf(model),
    () => request,
    () => {
      setCompared(model.id, false);
      return listModels();
    },
  );
}
