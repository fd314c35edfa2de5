// Aliases: which model each points to, where it pointed before, and the dialogs that change them.

import { get, send } from "./api.js";
import { showCurl } from "./curl.js";
import { $, element, fill } from "./dom.js";
import { linkTo, titleOf, when } from "./format.js";
import { onSubmit, reporting } from "./messages.js";

const MOST_MOVES = 10;
const force = $("#force");
const models = new Map(); // by id: a model never changes
let aliases = [];

export const aliasesOf = (modelId) => aliases.filter((alias) => alias.model_id === modelId).map(({ name }) => name);

/** Returns the models that are in use. `onChange` runs after the user has changed an alias. */
export async function showAliases(onChange) {
  ({ aliases } = await get("aliases"));
  const inUse = await Promise.all(aliases.map((alias) => modelOf(alias.model_id)));
  fill($("#aliases ul"), aliases.map((alias, place) => itemOf(alias, inUse[place], onChange)));
  fill($("#alias-names"), aliases.map(({ name }) => new Option(name)));
  $("#aliases").hidden = !aliases.length;
  return inUse;
}

async function modelOf(id) {
  if (!models.has(id)) models.set(id, await get(`models/${id}`));
  return models.get(id);
}

function itemOf(alias, model, onChange) {
  const { name, history } = alias;
  const request = { path: `aliases/${name}`, method: "DELETE" };
  const remove = () => confirmChange($("#delete-dialog"), `the alias ${name}`, () => request, onChange);
  const moves = element("ul", { className: "moves" });
  const earlier = element("details", {}, element("summary", {}, `History of ${name}`), moves);
  earlier.ontoggle = () =>
    reporting(moves, async () => {
      const past = history.slice(1, 1 + MOST_MOVES);
      fill(moves, await Promise.all(past.map((move) => moveOf(alias, move, onChange))));
    });
  return element(
    "li",
    {},
    element("div", {}, element("span", { className: "tag" }, name), linkTo(model), history.length > 1 && earlier),
    element("small", {}, `since ${when(history[0].moved_at)}`),
    element("div", { className: "actions" }, element("button", { onclick: remove, ariaLabel: `Delete the alias ${name}` }, "Delete")),
  );
}

async function moveOf(alias, { model_id, moved_at, deleted }, onChange) {
  const model = deleted ? null : await modelOf(model_id);
  const rollBack = model && model_id !== alias.model_id && element("button", {
    onclick: () => promote(model, onChange, alias.name),
    ariaLabel: `Roll back to ${titleOf(model)}`,
  }, "Roll back");
  return element("li", { className: "actions" }, when(moved_at), model ? linkTo(model) : "a deleted model", rollBack);
}

export function promote(model, onChange, name = "live") {
  $("#alias").value = name;
  force.hidden = true;
  force.control.checked = false;
  const requestOf = () => ({
    path: `aliases/${encodeURIComponent($("#alias").value.trim())}`,
    method: "PUT",
    json: { model_id: model.id, ...(force.control.checked && { force: true }) },
  });
  confirmChange($("#promote-dialog"), titleOf(model), requestOf, onChange);
}

/** The dialog stays open, with the service's message, until the change is made or cancelled. */
export function confirmChange(dialog, subject, requestOf, afterwards) {
  $("bdi", dialog).textContent = subject;
  $(".problem", dialog).replaceChildren();
  $("[type=button]", dialog).onclick = () => dialog.close();
  onSubmit($("form", dialog), async () => {
    const request = requestOf();
    await send(request).catch((error) => {
      force.hidden = error.status !== 409;
      throw error;
    });
    dialog.close();
    showCurl($("#models-curl"), request);
    $("#models h2").focus(); // the button that had the focus is about to be replaced
    await afterwards();
  });
  dialog.showModal();
}
