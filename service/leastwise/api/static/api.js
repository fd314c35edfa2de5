// Calls the service. A request is { path, method, headers } with `json`, or `file` and `options`.

import { $, pause } from "./dom.js";
import { askForKey, currentKey } from "./key.js";

const MOST_TRIES = 20; // a second apart
const FROM_A_PROXY = [502, 504];

/** Relative to the page, so that it works under a proxy's prefix. */
export const urlOf = (path) => new URL(path, document.baseURI).href;

/** Options as a form's fields, where a list is a repeated name. */
export const fieldsOf = (options = {}) =>
  Object.entries(options).flatMap(([name, value]) => [value ?? []].flat().map((one) => [name, String(one)]));

/** The response, if it is a success. Otherwise this throws what the service said. */
export async function send(request) {
  const key = currentKey();
  const response = await reach(request, key);
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  if (response.status === 401 && (await askForKey(key ? "That key is not valid." : ""))) return send(request);
  throw errorOf({ status: response.status, ...problem });
}

export const call = async (request) => (await send(request)).json();

export const get = (path) => call({ path });

export function errorOf({ status, detail, errors }) {
  const message = detail ?? `The service answered with status ${status}.`;
  return Object.assign(new Error(message), { status, errors });
}

/** Waits out a short loss of the network. Every request that the page makes is safe to repeat. */
async function reach(request, key) {
  const headers = {
    ...request.headers,
    ...(key && { authorization: `Bearer ${key}` }),
    ...(request.json && { "content-type": "application/json" }),
  };
  try {
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const body = await bodyOf(request);
      const response = await fetch(urlOf(request.path), { method: request.method, headers, body }).catch(
        () => null,
      );
      if (response && !FROM_A_PROXY.includes(response.status)) return response;
      $("#offline").hidden = false;
      await pause(1000);
    }
    throw new Error("The service did not answer. Check your connection, and that it is running.");
  } finally {
    $("#offline").hidden = true;
  }
}

async function bodyOf({ json, file, options }) {
  if (!file) return json && JSON.stringify(json);
  // A browser refuses to read a file that was saved again after it was chosen.
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`${file.name} has changed since you chose it. Choose it again.`);
    });
  const form = new FormData();
  for (const [name, value] of fieldsOf(options)) form.append(name, value);
  form.append("data", file);
  return form;
}
