// Builds elements. Strings only ever become text nodes, so no name can turn into markup.

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  fill(node, children);
  return node;
}

/** Replaces a node's children. Those that are false, null or empty are skipped. */
export function fill(node, children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity).filter(Boolean)) node.append(child);
}

/** A table's row: a heading, and then cells. */
export const tableRow = (heading, ...cells) =>
  element(
    "tr",
    {},
    element("th", { scope: "row" }, heading),
    cells.map((cell) => element("td", {}, cell)),
  );

export const tableHead = (...titles) =>
  element(
    "thead",
    {},
    element(
      "tr",
      {},
      titles.map((title) => element("th", { scope: "col" }, title)),
    ),
  );

/** Hides the children of `list` whose name, in a `bdi`, lacks what is typed in `search`. */
export function filterBy(search, list) {
  const wanted = search.value.trim().toLowerCase();
  for (const item of list.children) item.hidden = !$("bdi", item).textContent.toLowerCase().includes(wanted);
}

export function offerDownload(link, content, name) {
  URL.revokeObjectURL(link.href);
  return Object.assign(link, { href: URL.createObjectURL(content), download: name, hidden: false });
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Returns a function that starts a turn. A turn can tell whether a later one has replaced it. */
export function turns() {
  let latest = 0;
  return () => {
    const own = ++latest;
    return () => own === latest;
  };
}
