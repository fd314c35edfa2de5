// Builds elements. Strings only ever become text nodes, so no name can turn into markup.

export const $ = (selector, root = document) => root.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  fill(node, children);
  return node;
}

/** Replaces a node's children. Those that are false, null or empty are skipped. */
export function fill(node, children) {
  node.replaceChildren();
  for (const child of children.flat().filter(Boolean)) node.append(child);
}

/** Runs `action`. If it fails, `box` shows why, beside what the user has just pressed. */
export async function reporting(box, action) {
  box.replaceChildren();
  try {
    await action();
  } catch (error) {
    const others = (error.errors ?? []).filter((fault) => !error.message.includes(fault));
    fill(box, [error.message, others.map((fault) => element("p", {}, fault))]);
    box.scrollIntoView({ block: "nearest" });
  }
}

export function onSubmit(form, action) {
  form.onsubmit = (event) => {
    event.preventDefault();
    reporting($(".problem", form), action);
  };
}

/** Returns a function that starts a turn. A turn can tell whether a later one has replaced it. */
export function turns() {
  let latest = 0;
  return () => {
    const own = ++latest;
    return () => own === latest;
  };
}
