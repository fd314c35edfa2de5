// The algorithms and options that the service has, from its own description of itself.

import { get } from "./api.js";

const { schemas } = (await get("openapi.json")).components;
const LABELS = {
  columns: "Column names",
  cv: "Cross-validation folds",
  cv_strategy: "How to split the rows",
  decimal: "Decimal mark",
  degree: "Polynomial degree",
  exclude: "Leave out",
  features: "Ticked columns",
  log: "Take the logarithm of",
  missing: "Rows with gaps",
  pca: "Principal components",
  target: "Column to predict",
  test_size: "Share to hold out",
};

export const FIT_OPTIONS = schemas.FitForm.properties;
export const READING = Object.keys(schemas.InspectForm.properties).filter(
  (name) => name !== "data" && name in FIT_OPTIONS,
);

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

export const labelOf = (option) => LABELS[option] ?? capitalised(option.replaceAll("_", " "));

export const algorithmTitle = (name) => FIT_OPTIONS.algorithm["x-titles"]?.[name] ?? name;

export const settingOf = (option, value) =>
  `${labelOf(option)}: ${option === "algorithm" ? algorithmTitle(value) : [value ?? "default"].flat().join(", ")}`;

export const isUsedBy = (algorithm, option) =>
  FIT_OPTIONS[option]?.["x-algorithms"]?.includes(algorithm) ?? true;
