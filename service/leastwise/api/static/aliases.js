// Aliases: which model each points to, where it pointed before, and the dialogs that change them.

import { get, send } from "./api.js";
import { showCurl } from "./curl.js";
import { $, element, fill } from "./dom.js";
import { linkTo, titleOf, when } from "./format.js";
import { onSubmit, reporting } from "./messages.js";

const MOST_ALIASES = 100;
const MOST_MOVES = 10;
const force = $("#force");
const models = new Map(); // by id: a model never changes
let aliases = [];

export const aliasesOf = (modelId) =>
  aliases.filter((alias) => alias.model_id === modelId).map(({ name }) => name);

/** Each alias, with its `model`, which is null if it can't be read. */
export async function aliasesInUse() {
  const listed = (await get(`aliases?limit=${MOST_ALIASES}`)).aliases;
  return Promise.all(listed.map(async (alias) => ({ ...alias, model: await modelOf(alias.model_id) })));
}

/** Returns the models that are in use. `onChange` runs after the user has changed an alias. */
export async function showAliases(onChange) {
  aliases = await aliasesInUse();
  fill(
    $("#aliases ul"),
    aliases.map((alias) => itemOf(alias, onChange)),
  );
  fill(
    $("#alias-names"),
    aliases.map(({ name }) => new Option(name)),
  );
  $("#aliases").hidden = !aliases.length;
  return aliases.map(({ model }) => model).filter(Boolean);
}

/** A change applies only to the alias as the user sees it, and not if someone has moved it since. */
function changeOf(name, method, json) {
  const seen = aliases.find((alias) => alias.name === name);
  const unseen = aliases.length < MOST_ALIASES ? { "If-None-Match": "*" } : {};
  return {
    path: `aliases/${encodeURIComponent(name)}`,
    method,
    json,
    headers: seen ? { "If-Match": seen.etag } : unseen,
  };
}

async function modelOf(id) {
  if (!models.get(id)) models.set(id, await get(`models/${id}`).catch(() => null));
  return models.get(id);
}

function itemOf(alias, onChange) {
  const { name, model, history } = alias;
  const remove = () =>
    confirmChange($("#delete-dialog"), `the alias ${name}`, () => changeOf(name, "DELETE"), onChange);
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
    element(
      "div",
      {},
      element("span", { className: "tag" }, name),
      model ? linkTo(model) : "a model that can't be read",
      history.length > 1 && earlier,
    ),
    element("small", {}, `since ${when(history[0].moved_at)}`),
    element(
      "div",
      { className: "actions" },
      element("button", { onclick: remove, ariaLabel: `Delete the alias ${name}` }, "Delete"),
    ),
  );
}

async function moveOf(alias, { model_id, moved_at, deleted }, onChange) {
  const model = deleted ? null : await modelOf(model_id);
  const rollBack =
    model &&
    model_id !== alias.model_id &&
    element(
      "button",
      {
        onclick: () => promote(model, onChange, alias.name),
        ariaLabel: `Roll back to ${titleOf(model)}`,
      },
      "Roll back",
    );
  return element(
    "li",
    { className: "actions" },
    when(moved_at),
    model ? linkTo(model) : "a deleted model",
    rollBack,
  );
}

export function promote(model, onChange, name = "live") {
  $("#alias").value = name;
  force.hidden = true;
  force.control.checked = false;
  const requestOf = () =>
    changeOf($("#alias").value.trim(), "PUT", {
      model_id: model.id,
      ...(force.control.checked && { force: true }),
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
    await send(request).catch(async (error) => {
      force.hidden = error.status !== 409;
      if (error.status !== 412) throw error;
      await afterwards();
      throw new Error(
        "Someone has changed this alias meanwhile, so nothing was done. “In use” now shows their change.",
      );
    });
    dialog.close();
    showCurl($("#models-curl"), request);
    $("#models h2").focus(); // the button that had the focus is about to be replaced
    await afterwards();
  });
  dialog.showModal();
}
