// Numbers and models, in words.

export function number(value, digits = 4) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e12)) return value.toExponential(digits - 1);
  const wholeDigits = Math.floor(Math.log10(size || 1)) + 1;
  return value.toLocaleString("en", { maximumSignificantDigits: Math.max(digits, wholeDigits) });
}

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const titleOf = (model) => model.name || `${model.target} by ${model.algorithm}`;

/** The most honest metrics that a model has, and what they were measured on. */
export function bestMetrics({ metrics }) {
  if (metrics.test) return { ...metrics.test, kind: "held out" };
  if (metrics.cv) return { ...metrics.cv, kind: "cross-validated" };
  return { ...metrics.train, kind: "training rows" };
}
