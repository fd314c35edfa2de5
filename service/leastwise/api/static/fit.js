// Fits the chosen table as a job, and shows its progress.

import { call, errorOf, get } from "./api.js";
import { showCurl } from "./curl.js";
import { $, onSubmit, reporting } from "./dom.js";
import { chosenTable } from "./table.js";

const POLL_MILLISECONDS = 200;
const form = $("#fit");
const progress = $("#progress");
const cancel = $("#cancel");
const status = $("#fit-status");

export function offerFit(onFitted) {
  onSubmit(form, async () => {
    if (!progress.hidden) return; // one at a time
    const { file, fields } = chosenTable();
    const request = { path: "fit", method: "POST", file, fields: [...fields, ...options()] };
    $("#fit-curl").replaceChildren();
    const job = await watch(request).finally(() => {
      progress.hidden = cancel.hidden = true;
      status.textContent = "";
    });
    if (job.status === "failed") throw errorOf(job.error);
    status.textContent = job.status === "cancelled" ? "Cancelled." : "Fitted.";
    if (job.status === "cancelled") return $(".primary", form).focus();
    showCurl($("#fit-curl"), request);
    await onFitted(job.model_id);
  });
}

/** A typed option replaces the menu of the same name. */
function options() {
  const lines = $("#extra").value.split("\n").map((line) => line.trim()).filter(Boolean);
  const typed = lines.map((line) => {
    const [, name, value] = line.match(/^(\w+)\s*=\s*(.*)$/) ?? [];
    if (!name) throw new Error(`Write each option as name=value. This line is not: ${line}`);
    return [name, value];
  });
  const isTyped = (name) => typed.some(([other]) => other === name);
  return [...[...new FormData(form)].filter(([name, value]) => value && !isTyped(name)), ...typed];
}

async function watch(request) {
  progress.hidden = false;
  progress.removeAttribute("value");
  status.textContent = "Sending…";
  let job = await call(request, { prefer: "respond-async" });
  const path = `jobs/${job.id}`;
  cancel.onclick = () => reporting($("#fit-problem"), () => call({ path, method: "DELETE" }));
  cancel.hidden = false;
  while (job.status === "queued" || job.status === "running") {
    const words = job.status === "queued" ? "Queued…" : "Fitting…";
    if (status.textContent !== words) status.textContent = words; // screen readers repeat changes
    progress.value = job.progress;
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    job = await get(path);
  }
  return job;
}
