import { offerFit } from "./fit.js";
import { onKeyChange } from "./key.js";
import { listModels, openModel } from "./models.js";
import { offerTables } from "./table.js";

offerTables();
offerFit(async (modelId) => {
  await listModels();
  await openModel(modelId);
});
onKeyChange(listModels);
listModels();
