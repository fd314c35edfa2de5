// Numbers and models, in words.

import { element } from "./dom.js";
import { algorithmTitle } from "./spec.js";

const MILLISECONDS_A_DAY = 86_400_000;

export function number(value, digits = 4) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e12)) return value.toExponential(digits - 1);
  const wholeDigits = Math.floor(Math.log10(size || 1)) + 1;
  return value.toLocaleString("en", { maximumSignificantDigits: Math.max(digits, wholeDigits) });
}

/** A prediction and its bounds, all rounded at one place, and finely enough to tell them apart. */
export function predicted(model, value, lower, upper) {
  const values = [value, lower, upper];
  if (value == null) return values.map(() => "–");
  const width = upper - lower;
  if (model.target_type === "date") return values.map((days) => dateOf(days, width < 10));
  const magnitude = (of) => Math.floor(Math.log10(Math.abs(of) || 1));
  const place = Math.min(magnitude(value) - 3, width > 0 ? magnitude(width) - 1 : Infinity);
  return values.map((one) => number(one, Math.min(Math.max(magnitude(one) - place + 1, 1), 15)));
}

export const dateOf = (days, withTime) =>
  new Date(Math.round(days * MILLISECONDS_A_DAY))
    .toJSON()
    ?.slice(0, withTime ? 16 : 10)
    .replace("T", " ") ?? "–";

export const percent = (share) => `${number(100 * share, 2)}%`;

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** Names repeat, so a title ends with the last, random digits of the id. */
export const titleOf = ({ id, name, target, algorithm }) =>
  `${name || `${target} · ${algorithmTitle(algorithm)}`} #${id.slice(-4)}`;

export const addressOf = (modelId) => `#models/${modelId}`;

export const linkTo = (model) =>
  element("a", { href: addressOf(model.id) }, element("bdi", {}, titleOf(model)));

/** A model's metrics on rows that it did not learn from, if it has any. */
export const heldOut = ({ metrics }) => metrics.test ?? metrics.cv;
