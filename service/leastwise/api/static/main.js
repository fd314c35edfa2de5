// The page has two views. `#models/ID/TAB` shows a model, and any other address the home view.

import { $ } from "./dom.js";
import { offerFit } from "./fit.js";
import { resumeJobs } from "./jobs.js";
import { onKeyChange } from "./key.js";
import { showModel } from "./model.js";
import { listModels } from "./models.js";

function showView() {
  const [, id, tab = "report"] = location.hash.match(/^#models\/([\w.-]+)(?:\/(file|row))?$/) ?? [];
  $("#home").hidden = Boolean(id);
  $("#model").hidden = !id;
  if (id) return showModel(id, tab);
  document.title = "Leastwise";
  return listModels();
}

offerFit();
resumeJobs();
onKeyChange(showView);
window.onhashchange = showView;
showView();
