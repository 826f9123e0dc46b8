// Builds and updates elements. Text from the cluster only ever becomes a text node.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {string} selector */
export function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * @param {string} selector A tag and its classes, such as `td.number`.
 * @param {...Child} children
 */
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flatMap((child) => child || []));
  return element;
}

/**
 * @param {Record<string, string>} page The query of another page.
 * @param {...Child} children
 */
export function link(page, ...children) {
  const element = make("a", ...children);
  element.dataset.key = `?${new URLSearchParams(page)}`;
  element.setAttribute("href", element.dataset.key);
  return element;
}

/**
 * @param {string} key Stays the same while the label and the change do not, so that the focus can stay.
 * @param {string} label
 * @param {Record<string, string>} change What a click changes in the query.
 */
export function button(key, label, change) {
  const element = make("button", label);
  Object.assign(element.dataset, { key, change: new URLSearchParams(change).toString() });
  return element;
}

/**
 * Keeps the children that have not changed, and with them the selected text. The focus stays with its key.
 * @param {string} selector
 * @param {HTMLElement[]} children
 */
export function fill(selector, children) {
  const parent = find(selector);
  const focused = /** @type {HTMLElement | null} */ (parent.querySelector(":focus"));
  const alike = () => [...parent.querySelectorAll(`[data-key="${CSS.escape(focused?.dataset.key ?? "")}"]`)];
  const place = focused ? alike().indexOf(focused) : 0;
  const old = [...parent.children];
  children.forEach((child, index) => {
    if (index >= old.length) parent.append(child);
    else if (!old[index].isEqualNode(child)) old[index].replaceWith(child);
  });
  for (const child of old.slice(children.length)) child.remove();
  if (focused && !focused.isConnected) {
    const heir = alike()[place] ?? alike().at(-1) ?? parent.closest("section");
    /** @type {HTMLElement | null} */ (heir)?.focus({ preventScroll: true });
  }
}

/**
 * A narrow screen shows a row as a card, with each column's name beside its cell.
 * @param {HTMLElement} row
 * @param {string[]} header
 */
export function labelled(row, header) {
  header.forEach((name, index) => {
    row.children[index]?.setAttribute("data-label", name);
  });
  return row;
}
