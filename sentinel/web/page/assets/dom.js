// Elements are built from values and never from markup, so a name is always text.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value !== null && value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : value);
    }
  }
  element.append(...children.flat(Infinity).filter((child) => child instanceof Node || (child && child !== true)));
  return element;
}

/** A child may be an element, text, a list of children, or anything false, which is left out. */
export function h(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * An element that is always on the page.
 * @template {Element} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no ${kind.name} with the id ${id}`);
  return element;
}

function patchNode(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function patchChildren(parent, freshParent) {
  const spare = new Map();
  for (const child of parent.childNodes) {
    if (!spare.has(identity(child))) spare.set(identity(child), []);
    spare.get(identity(child)).push(child);
  }
  const wanted = [...freshParent.childNodes].map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    if (old) patchNode(old, fresh);
    return old ?? fresh;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  wanted.forEach((child, at) => {
    if (parent.childNodes[at] !== child) parent.insertBefore(child, parent.childNodes[at] ?? null);
  });
}

/**
 * Change only what differs, so that an update disturbs no focus, selection or typing.
 * An element with `data-key` keeps its identity when it moves among its siblings.
 */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, h("div", null, children));
  const focusable = focused instanceof HTMLElement || focused instanceof SVGElement;
  if (focusable && focused.isConnected && document.activeElement !== focused) focused.focus({ preventScroll: true });
}
