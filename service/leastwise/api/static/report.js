// Shows a model's report. It is fetched, not linked, because a link can't carry the key.

import { send } from "./api.js";
import { $, element, fill, offerDownload, turns } from "./dom.js";
import { reporting } from "./messages.js";

const link = $("#download");
const newTurn = turns();

export function showReport(model) {
  const isCurrent = newTurn();
  link.hidden = true;
  $("#report-frame").replaceChildren();
  $("#report-status").textContent = "Drawing the report…";
  return reporting($("#report-problem"), async () => {
    const html = await send({ path: `models/${model.id}/report` })
      .then((response) => response.text())
      .finally(() => isCurrent() && $("#report-status").replaceChildren());
    if (!isCurrent()) return;
    offerDownload(link, new Blob([html], { type: "text/html" }), `report-${model.id}.html`);
    fill($("#report-frame"), [frameOf(html)]);
  });
}

/** No script runs in the frame. It shares the page's origin only so that it can be measured. */
function frameOf(html) {
  const frame = element("iframe", { title: "Report", sandbox: "allow-same-origin", srcdoc: html });
  frame.onload = () => {
    const { body } = frame.contentDocument;
    const fitContent = () => (frame.height = body.offsetHeight + 1);
    new ResizeObserver(() => requestAnimationFrame(fitContent)).observe(body);
  };
  return frame;
}
