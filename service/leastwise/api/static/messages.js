// The service's messages, in the page's words: it names options, where the page has fields.

import { $, element, fill } from "./dom.js";
import { FIT_OPTIONS, capitalised, labelOf, settingOf } from "./spec.js";

const PHRASES = [
  [/name (it|them|the column) in `categorical` or `exclude`/gi, "set its Type to category, or untick it"],
  [/(name|list) (it|one|them|the column) in `exclude`/gi, "untick $2"],
  [/(name|list) (it|one|them|the column) in `features`/gi, "tick $2"],
  [/(name|list) (it|one|them|the column) in `categorical`/gi, "set its Type to category"],
  [/add "force": true/g, "tick “Move it anyway”"],
  [/ \(row \d+\)| GET \/\w+ lists them\./g, ""],
  [/\bin row (\d+)/g, (_, row) => `in row ${Number(row) + 1} of the data`], // the service counts from 0
  [/(?<=^|\. )(untick|tick|set)\b/g, capitalised],
];
// Splits off the user's own text in quotes, which stays as it is; `option`; and option=value.
const PARTS = /((?<!\w)'.*?'(?!\w)|`\w+`|\b\w+=[\w.:]*\w)/;

/** Text, with a link to each field in `scope` that it mentions. */
export function inPageWords(message, scope) {
  const reworded = PHRASES.reduce((text, [phrase, plainer]) => text.replace(phrase, plainer), message);
  return reworded.split(PARTS).map((part) => {
    const [, name, value] = part.match(/^`(\w+)`$/) ?? part.match(/^(\w+)=(\S+)$/) ?? [];
    if (!Object.hasOwn(FIT_OPTIONS, name)) return part;
    const words = value ? settingOf(name, value) : labelOf(name);
    const field = scope && $(`[name="${name}"]:enabled`, scope);
    if (!field) return `“${words}”`;
    return element("button", { type: "button", className: "link", onclick: () => reveal(field) }, words);
  });
}

function reveal(field) {
  field.closest("details")?.toggleAttribute("open", true);
  field.focus();
}

export const notesOf = (notices, scope) =>
  notices.map(({ message }) => element("small", {}, inPageWords(message, scope)));

/** Runs `action`. If it fails, `box` shows why, beside what the user has just pressed. */
export async function reporting(box, action) {
  box.replaceChildren();
  try {
    return await action();
  } catch (error) {
    const others = (error.errors ?? []).filter((fault) => !error.message.includes(fault));
    const scope = box.closest("section");
    fill(
      box,
      [error.message, ...others].map((text) => element("p", {}, inPageWords(text, scope))),
    );
    box.scrollIntoView({ block: "nearest" });
  }
}

export function onSubmit(form, action) {
  form.onsubmit = (event) => {
    event.preventDefault();
    reporting($(".problem", form), action);
  };
}
