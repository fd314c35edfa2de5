// A place to choose or drop a file, with the options for reading it.

import { call } from "./api.js";
import { $, $$, element, fill, turns } from "./dom.js";
import { readFields, showFields, suggest } from "./fields.js";
import { counted } from "./format.js";
import { notesOf, reporting } from "./messages.js";
import { READING } from "./spec.js";

/**
 * `onRead` gets { file, reading, table }: the file, its reading options and what /inspect says.
 * A file that can't be read does not reach it, so whatever the last one led to stays.
 */
export function fileBox(root, onRead) {
  fill(root, [$("#file-box").content.cloneNode(true)]);
  const [picker, status, details] = ["[type=file]", ".status", "details"].map((part) => $(part, root));
  const newTurn = turns();
  let file = null;
  let lastRead = [];

  async function read(preset) {
    const isCurrent = newTurn();
    const reading = readFields(details);
    status.textContent = `Reading ${file.name}…`;
    try {
      const table = await call({ path: "inspect", method: "POST", file, options: reading });
      if (!isCurrent()) return;
      lastRead = describe(file, table, root);
      if (table.sheets) suggest($("[name=sheet]", details), table.sheets);
      if (table.sheets?.length > 1) details.open = true;
      fill(status, lastRead);
      await onRead({ file, reading, table }, preset);
    } catch (error) {
      if (!isCurrent()) return;
      fill(status, [lastRead.length && "Still using ", lastRead]);
      details.open = true;
      throw Object.assign(error, { message: `${file.name} could not be read. ${error.message}` });
    }
  }

  /** `preset` holds options: the box takes those for reading, and passes it all on to `onRead`. */
  function open(chosen, preset) {
    file = chosen;
    showFields(details, READING, preset);
    details.hidden = false;
    details.onchange = () => reporting($(".problem", root), read);
    return reporting($(".problem", root), () => read(preset));
  }

  function choose(preset) {
    picker.value = ""; // so that the same file can be chosen again, once it is mended
    picker.onchange = () => picker.files[0] && open(picker.files[0], preset);
    picker.click();
  }

  $("button", root).onclick = () => choose();
  $(".drop", root).addEventListener("dropped", (event) => open(event.detail));
  return { open, choose };
}

function describe(file, { n_rows, columns, warnings }, scope) {
  const size = `: ${counted(n_rows, "row")}, ${counted(columns.length, "column")}`;
  return [element("b", {}, file.name), size, notesOf(warnings, scope)];
}

// Anywhere on the page, since a near miss would make the browser leave for the file.
document.ondragover =
  document.ondragleave =
  document.ondrop =
    (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      const zone = $$(".drop").find((one) => one.checkVisibility());
      zone?.classList.toggle("over", event.type === "dragover");
      if (event.type === "drop")
        zone?.dispatchEvent(new CustomEvent("dropped", { detail: event.dataTransfer.files[0] }));
    };
