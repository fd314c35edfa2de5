// Fields for options, built from their schemas, in a folding `details` element.

import { $, $$, element, fill } from "./dom.js";
import { inPageWords } from "./messages.js";
import { FIT_OPTIONS, capitalised, labelOf } from "./spec.js";

/** Shows `values`, an object of options. The box unfolds if it holds any, so that none is hidden. */
export function showFields(box, names, values = {}) {
  const given = (name) => [values[name] ?? []].flat().map(String);
  fill(
    $(".fields", box),
    names.map((name) => fieldFor(name, given(name))),
  );
  box.open = names.some((name) => given(name).length);
}

/** The options that are filled in. */
export function readFields(box) {
  const values = {};
  for (const { name, value } of $$("[name]:enabled", box)) {
    if (value) values[name] = FIT_OPTIONS[name].type === "array" ? [...(values[name] ?? []), value] : value;
  }
  return values;
}

/** Offers `choices` while the user types in an input. */
export function suggest(input, choices) {
  const id = `choices-${crypto.getRandomValues(new Uint32Array(1))}`;
  $("datalist", input.parentNode)?.remove();
  input.after(
    element(
      "datalist",
      { id },
      choices.map((choice) => new Option(choice, choice)),
    ),
  );
  input.setAttribute("list", id);
}

function fieldFor(name, values) {
  const schema = FIT_OPTIONS[name];
  const choices = schema.type === "boolean" ? ["true", "false"] : schema.enum;
  const controls = choices
    ? [
        element(
          "select",
          { name },
          new Option("(default)", ""),
          choices.map((choice) => new Option(choice)),
        ),
      ]
    : (schema.type === "array" ? [...values, ""] : [""]).map(() => inputFor(name));
  for (const [place, value] of values.entries()) controls[place].value = value;
  // An algorithm's own option starts by naming its algorithms, and is only shown for those.
  const description = schema["x-algorithms"]
    ? capitalised(schema.description.replace(/^.*?: /, ""))
    : schema.description;
  const field = element("fieldset", {}, element("label", {}, labelOf(name), controls));
  field.append(element("small", {}, inPageWords(description)));
  return field;
}

function inputFor(name) {
  const { type, description } = FIT_OPTIONS[name];
  const input = element("input", { name, autocomplete: "off", spellcheck: false, ariaLabel: labelOf(name) });
  if (/\bcolumns?\b/i.test(description)) input.setAttribute("list", "column-names");
  // A list always ends with an empty input, for its next entry.
  if (type === "array") input.oninput = () => input.nextElementSibling || input.after(inputFor(name));
  return input;
}
