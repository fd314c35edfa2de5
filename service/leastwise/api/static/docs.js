// The API reference: Swagger UI, showing each option once, with examples that work on any service.

const [JSON_TYPE, FORM] = ["application/json", "multipart/form-data"];
const MODEL_NAME = "Example from /docs";
const INTRODUCTION = `Every example works as it stands. Those that name \`example-model\`, \`example-alias\` or
\`example-job\` first make one from the example of /fit, which stores a model called “${MODEL_NAME}”.`;

const spec = await (await fetch("openapi.json")).json();
const FIT_EXAMPLE = { ...spec.paths["/fit"].post.requestBody.content[JSON_TYPE].example, name: MODEL_NAME };

spec.info.description = INTRODUCTION;
spec.servers = [{ url: new URL(".", location).href.slice(0, -1) }]; // right under a proxy's prefix too
spec.paths["/models"].post.requestBody.content[JSON_TYPE].example = {
  "in place of this, an export of": "example-model",
};
for (const operation of Object.values(spec.paths).flatMap(Object.values)) {
  if (operation.requestBody?.content[FORM]) showAsJsonOrForm(operation);
}
SwaggerUIBundle({
  spec,
  dom_id: "#docs",
  validatorUrl: null,
  requestInterceptor: withExamplesMade,
  plugins: [{ components: { ParameterIncludeEmpty: () => null } }], // an empty field is never sent
});

/** A file as the body takes its options in the query, which would list them all a second time. */
function showAsJsonOrForm(operation) {
  const { requestBody } = operation;
  operation.parameters = operation.parameters.filter((parameter) => parameter.in !== "query");
  requestBody.content = { [JSON_TYPE]: requestBody.content[JSON_TYPE], [FORM]: requestBody.content[FORM] };
  const form = requestBody.content[FORM];
  form.encoding = {};
  // Left to itself, Swagger UI invents a value for each field, and joins a list with commas.
  for (const [name, field] of Object.entries(
    spec.components.schemas[form.schema.$ref.split("/").at(-1)].properties,
  )) {
    field.example = field.type === "array" ? [] : "";
    if (field.type === "array") form.encoding[name] = { explode: true };
  }
}

/** Makes what a request's example names, and puts its real id in the request. */
async function withExamplesMade(request) {
  const { Authorization } = request.headers;
  const names = (standIn) => `${request.url} ${request.body}`.includes(standIn);
  const replace = (standIn, id) => {
    request.url = request.url.replaceAll(standIn, id);
    if (typeof request.body === "string") request.body = request.body.replaceAll(standIn, id);
  };
  async function call(path, method, json, more = {}) {
    const headers = { "content-type": JSON_TYPE, ...(Authorization && { Authorization }), ...more };
    const response = await fetch(path, { method, headers, body: json && JSON.stringify(json) });
    if (!response.ok) throw new Error(`${path} answered ${response.status}`);
    return response.json();
  }
  const newModel = () => call("fit", "POST", FIT_EXAMPLE);
  const model = async () => (await call(`models?limit=1&name=${MODEL_NAME}`)).models[0] ?? newModel();

  try {
    if (names("example-alias")) await call("aliases/example-alias", "PUT", { model_id: (await model()).id });
    if (names("example-job")) {
      replace("example-job", (await call("fit", "POST", FIT_EXAMPLE, { prefer: "respond-async" })).id);
    }
    if (names("example-model")) {
      // The usual one can't be deleted while the alias points to it.
      const { id } = await (request.method === "DELETE" ? newModel() : model());
      if (request.url.endsWith("/models")) request.body = JSON.stringify(await call(`models/${id}/export`));
      else replace("example-model", id);
    }
  } catch {
    // Such as without a key. The request goes as it is, and its own refusal is shown.
  }
  return request;
}
