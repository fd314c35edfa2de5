// Fits run as jobs. Each has a line with its progress, which comes back after a reload.

import { call, errorOf, get } from "./api.js";
import { showCurl } from "./curl.js";
import { $, $$, element, fill, pause } from "./dom.js";
import { addressOf } from "./format.js";
import { recall, remember } from "./memory.js";
import { reporting } from "./messages.js";
import { listModels } from "./models.js";
import { algorithmTitle } from "./spec.js";

const POLL_MILLISECONDS = 200;
const WORDS = { queued: "Queued…", running: "Fitting…", cancelled: "Cancelled.", succeeded: "Fitted." };
const files = new Map(); // by the id of the model that was fitted to each
const underWay = new Set();

export const fileOf = (modelId) => files.get(modelId);

/** `examples` are a cell of each column, for the form that tries the model. */
export async function startJob(request, examples) {
  const { file, options } = request;
  const same = JSON.stringify([file.name, file.lastModified, options]);
  if (underWay.has(same)) return; // a double click
  underWay.add(same);
  for (const ended of $$("#jobs .ended")) ended.remove();
  showCurl($("#fit-curl"), request);
  const title = options.name ?? `${options.target} · ${algorithmTitle(options.algorithm)}`;
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const started = call({ ...request, headers: { prefer: "respond-async", "idempotency-key": key } });
  await follow(started, { title, examples }, file);
  underWay.delete(same);
}

export function resumeJobs() {
  for (const [id, about] of Object.entries(recall("jobs") ?? {})) follow({ id, status: "running" }, about);
}

async function follow(started, about, file) {
  const progress = element("progress", { ariaLabel: `Progress of ${about.title}` });
  const status = element("span", { role: "status" }, "Sending…");
  const cancel = element("button", { hidden: true }, "Cancel");
  const problem = element("div", { className: "problem", role: "alert" });
  const heading = element(
    "div",
    { className: "actions" },
    element("bdi", {}, about.title),
    progress,
    status,
    cancel,
  );
  const line = element("li", {}, heading, problem);
  $("#jobs").append(line);

  const ended = await reporting(problem, async () => {
    let job = await started;
    const { id } = job;
    remember("jobs", { ...recall("jobs"), [id]: about });
    cancel.onclick = () => reporting(problem, () => call({ path: `jobs/${id}`, method: "DELETE" }));
    cancel.hidden = false;
    try {
      while (job.status === "queued" || job.status === "running") {
        if (status.textContent !== WORDS[job.status]) status.textContent = WORDS[job.status]; // or it is read out again
        if (job.progress) progress.value = job.progress;
        await pause(POLL_MILLISECONDS);
        job = await poll(job);
      }
    } finally {
      remember("jobs", { ...recall("jobs"), [id]: undefined });
    }
    if (job.status === "failed") throw errorOf(job.error);
    return job;
  });
  progress.hidden = cancel.hidden = true;
  line.className = "ended";
  const modelId = ended?.model_id;
  const link = modelId && [" ", element("a", { href: addressOf(modelId) }, "Open it")];
  fill(status, [WORDS[ended?.status] ?? "Not fitted.", link]);
  if (!modelId) return;
  files.set(modelId, file);
  remember(`inputs:${modelId}`, about.examples);
  const isWatched = !$("#home").hidden && $("#jobs").children.length === 1 && !$("dialog[open]");
  if (isWatched) location.hash = addressOf(modelId);
  else await listModels();
}

/** The job goes on whatever happens to the network, so only a refusal ends the wait. */
const poll = (job) =>
  get(`jobs/${job.id}`).catch((error) => {
    if (error.status < 500) throw error;
    return job;
  });
