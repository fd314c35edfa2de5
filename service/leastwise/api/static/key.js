// The API key: asked for when the service wants one, and kept for the life of the tab.

import { $ } from "./dom.js";

const STORED_AS = "leastwise-key";
const dialog = $("#key-dialog");
let asking = null;

export const currentKey = () => sessionStorage.getItem(STORED_AS);

/** Resolves to whether the user gave a key. Requests that fail together share one question. */
export function askForKey(problem = "") {
  asking ??= new Promise((resolve) => {
    $("#key-problem").textContent = problem;
    dialog.returnValue = "";
    dialog.onclose = () => {
      const given = dialog.returnValue === "yes";
      if (given) sessionStorage.setItem(STORED_AS, $("#key").value.trim());
      $("#key").value = "";
      $("#change-key").hidden = false;
      asking = null;
      resolve(given);
    };
    dialog.showModal();
  });
  return asking;
}

export function onKeyChange(action) {
  $("#change-key").hidden = !currentKey();
  $("#change-key").onclick = async () => (await askForKey()) && action();
}
