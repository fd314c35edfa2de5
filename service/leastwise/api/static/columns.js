// The training file's columns, and which of them a fit should use.

import { $, element, fill, filterBy, tableRow } from "./dom.js";
import { number } from "./format.js";
import { inPageWords } from "./messages.js";

const [list, search, tickAll] = ["#columns", "#find-column", "#tick-all"].map((id) => $(id));
const target = $("[name=target]");
let columns = [];

const others = () => columns.filter(({ name }) => name !== target.value);
// Ticking all should not bring in a row number or a name, though unticking all clears them.
const shown = () => others().filter(({ row, use, unusable }) => !row.hidden && (use.checked || !unusable));
const namesOf = (some) => some.map(({ name }) => name);

/** `options` may hold a `target`, `features`, `exclude` and `categorical`. */
export function showColumns(inspected, options) {
  columns = inspected.map((column) => withControls(column, options));
  fill(
    list,
    columns.map(({ row }) => row),
  );
  fill(
    $("#column-names"),
    namesOf(columns).map((name) => new Option(name, name)),
  );
  // The others are offered too: the service then says why it can't read one as numbers.
  const numeric = columns.filter(({ type, unusable }) => type === "number" && !unusable);
  fill(
    target,
    namesOf([...new Set([...numeric, ...columns])]).map((name) => new Option(name, name)),
  );
  target.value = (
    columns.find(({ name }) => name === options.target) ??
    numeric.at(-1) ??
    columns.at(-1)
  )?.name;
  search.value = "";
  update();
}

/** The options that say how to use the columns. */
export function readColumns() {
  const used = others().filter(({ use }) => use.checked);
  const selection = used.some(({ unusable }) => unusable)
    ? { features: namesOf(used) }
    : { exclude: namesOf(others().filter(({ use, unusable }) => !use.checked && !unusable)) };
  const categorical = namesOf(used.filter(({ readAs }) => readAs?.value === "category"));
  return { target: target.value, ...selection, categorical };
}

function withControls(column, { features, exclude = [], categorical = [] }) {
  const { name, type, unusable, error, examples } = column;
  // An unclear column stays ticked: an option may settle it, and the fit's error says which.
  const checked = (features?.includes(name) ?? !unusable) && !exclude.includes(name);
  const use = element("input", { type: "checkbox", checked });
  const types = [
    new Option(type ?? "unclear"),
    new Option("category", "category", false, categorical.includes(name)),
  ];
  const readAs = type === "category" ? null : element("select", { ariaLabel: `Type of ${name}` }, types);
  const remark = error ?? (unusable && `Left out because ${unusable}.`);
  const row = tableRow(
    element("label", { className: "check" }, use, element("bdi", {}, name)),
    readAs ?? type,
    [examples.join(", "), remark && element("small", {}, inPageWords(remark, $("#data")))],
  );
  return { ...column, use, readAs, row };
}

function update() {
  filterBy(search, list);
  for (const { name, use, row } of columns) {
    use.disabled = name === target.value;
    row.classList.toggle("target", use.disabled);
  }
  const ticked = (some) => some.filter(({ use }) => use.checked).length;
  tickAll.checked = ticked(shown()) === shown().length;
  tickAll.indeterminate = !tickAll.checked && ticked(shown()) > 0;
  $("#ticked").textContent = `${number(ticked(others()))} of ${number(others().length)} ticked`;
}

tickAll.onchange = () => {
  for (const { use } of shown()) use.checked = tickAll.checked;
  update();
};
search.oninput = list.onchange = target.onchange = update;
