// Calls the service. A request is { path, method, json } or { path, method, file, fields }.

import { askForKey, currentKey } from "./key.js";

/** Relative to the page, so that it works under a proxy's prefix. */
export const urlOf = (path) => new URL(path, document.baseURI).href;

/** The response, if it is a success. Otherwise this throws what the service said. */
export async function send(request, headers = {}) {
  const key = currentKey();
  const response = await fetch(urlOf(request.path), {
    method: request.method,
    body: bodyOf(request),
    headers: {
      ...headers,
      ...(key && { authorization: `Bearer ${key}` }),
      ...(request.json && { "content-type": "application/json" }),
    },
  }).catch(() => {
    const other = request.file ? " If the file has changed since, choose it again." : "";
    throw new Error(`The service did not answer. Check that it is running.${other}`);
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  if (response.status === 401 && (await askForKey(key ? problem.detail : ""))) {
    return send(request, headers);
  }
  throw errorOf({ status: response.status, ...problem });
}

export const call = async (request, headers) => (await send(request, headers)).json();

export const get = (path) => call({ path });

export function errorOf({ status, detail, errors }) {
  const message = detail ?? `The service answered with status ${status}.`;
  return Object.assign(new Error(message), { status, errors });
}

function bodyOf({ json, file, fields = [] }) {
  if (!file) return json && JSON.stringify(json);
  const form = new FormData();
  for (const [name, value] of fields) form.append(name, value);
  form.append("data", file);
  return form;
}
