// A request as a curl command for a POSIX shell. The key is named, never shown.

import { fieldsOf, urlOf } from "./api.js";
import { element, fill } from "./dom.js";
import { currentKey } from "./key.js";

const forShell = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

// After -F, curl itself gives a meaning to commas, semicolons, quotes and a leading @ or <.
const forCurl = (name) => (/^\w[\w.-]*$/.test(name) ? name : `"${name.replace(/["\\]/g, "\\$&")}"`);
const formFlag = (value) => (/^[\w.:-]+$/.test(value) ? "-F" : "--form-string");

function commandFor({ path, method, headers = {}, json, file, options }) {
  const lines = [
    `curl ${method === "POST" ? "" : `-X ${method} `}${forShell(urlOf(path))}`,
    currentKey() && '-H "Authorization: Bearer $LEASTWISE_API_KEY"',
    ...Object.entries(headers).map(([name, value]) => `-H ${forShell(`${name}: ${value}`)}`),
    json && "-H 'Content-Type: application/json'",
    json && `-d ${forShell(JSON.stringify(json))}`,
    file && `-F ${forShell(`data=@${forCurl(file.name)}`)}`,
    ...fieldsOf(options).map(([name, value]) => `${formFlag(value)} ${forShell(`${name}=${value}`)}`),
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}

export function showCurl(box, request) {
  const command = element("pre", {}, commandFor(request));
  const button = element("button", { type: "button", ariaLive: "polite" }, "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(command.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers offer the clipboard only over HTTPS and on localhost.
      getSelection().selectAllChildren(command);
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
  };
  const summary = element("summary", {}, "The same with curl");
  fill(box, [element("details", { className: "curl" }, summary, command, button)]);
}
