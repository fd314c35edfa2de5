// The chosen file: its columns, and which of them a fit should use.

import { call, send } from "./api.js";
import { $, element, fill, reporting, turns } from "./dom.js";
import { counted } from "./format.js";

const EXAMPLE = { name: "penguins.csv", target: "body_mass_g" };
const target = $("#target");
const newTurn = turns();
let file = null;
let columns = [];

export function offerTables() {
  const picker = $("#file");
  const open = (chosen) => chosen && reporting($("#data-problem"), () => inspect(chosen));
  $("#choose").onclick = () => picker.click();
  $("#example").onclick = () => reporting($("#data-problem"), inspectExample);
  picker.onchange = () => {
    open(picker.files[0]);
    picker.value = ""; // so that the same file can be chosen again, once it is mended
  };
  // Anywhere on the page: a near miss would make the browser leave for the file.
  document.ondragover = document.ondragleave = document.ondrop = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $("#drop").classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") open(event.dataTransfer.files[0]);
  };
  target.onchange = markTarget;
}

/** The file, and the options that say how to use its columns. */
export function chosenTable() {
  const others = columns.filter((column) => column.name !== target.value);
  const used = others.filter((column) => column.use.checked);
  const named = (option, chosen) => chosen.map((column) => [option, column.name]);
  const selection = used.some((column) => column.unusable)
    ? named("features", used)
    : named("exclude", others.filter((column) => !column.use.checked && !column.unusable));
  const recast = used.filter((column) => column.readAs?.value === "category");
  return { file, fields: [["target", target.value], ...selection, ...named("categorical", recast)] };
}

export const exampleOf = (name) => columns.find((column) => column.name === name)?.examples[0];

async function inspectExample() {
  const content = await (await send({ path: `static/${EXAMPLE.name}` })).blob();
  await inspect(new File([content], EXAMPLE.name), EXAMPLE.target);
}

async function inspect(chosen, preferredTarget) {
  const isCurrent = newTurn();
  const status = $("#table-status");
  $("#fit").hidden = true;
  status.textContent = `Reading ${chosen.name}…`;
  const table = await call({ path: "inspect", method: "POST", file: chosen }).finally(() => {
    if (isCurrent()) status.textContent = "";
  });
  if (!isCurrent()) return;
  file = chosen;
  columns = table.columns.map(withControls);
  fill(status, [
    element("b", {}, file.name),
    `: ${counted(table.n_rows, "row")}, ${counted(columns.length, "column")}`,
    table.warnings.map((warning) => element("small", {}, warning.message)),
  ]);
  fill($("#columns"), columns.map(rowOf));
  // The others are offered too: the service then says why it can't read one as numbers.
  const numeric = columns.filter((column) => column.type === "number" && !column.unusable);
  const offered = [...new Set([...numeric, ...columns])];
  fill(target, offered.map(({ name }) => new Option(name, name)));
  target.value = preferredTarget ?? (numeric.at(-1) ?? columns.at(-1))?.name;
  markTarget();
  for (const id of ["#fit-problem", "#fit-curl", "#fit-status"]) $(id).replaceChildren();
  $("#fit").hidden = false;
}

function withControls(column) {
  // An unclear column stays ticked: an option may settle it, and the fit's error says which.
  const use = element("input", { type: "checkbox", checked: !column.unusable });
  const types = ["number", "category"].map((type) => new Option(type));
  const label = { ariaLabel: `Type of ${column.name}` };
  return { ...column, use, readAs: column.type === "number" ? element("select", label, types) : null };
}

function rowOf({ name, type, unusable, error, examples, use, readAs }) {
  const remark = error ?? (unusable && `Left out because ${unusable}.`);
  return element(
    "tr",
    {},
    element("th", { scope: "row" }, element("label", { className: "check" }, use, element("bdi", {}, name))),
    element("td", {}, readAs ?? type ?? "unclear"),
    element("td", { className: "quiet" }, examples.join(", "), remark && element("small", {}, remark)),
  );
}

function markTarget() {
  for (const { name, use } of columns) {
    use.disabled = name === target.value;
    use.closest("tr").classList.toggle("target", use.disabled);
  }
}
