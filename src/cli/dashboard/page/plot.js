// Draws one resource's use against its quota, with a column for each day.

import { make } from "./dom.js";

/**
 * @typedef {{date: string, own: number, borrowed: number, peak: number, quota: number | null, text: string}} Day
 * @typedef {{flavor: string, resource: string, top: string, total: string, days: Day[]}} Plot
 */

/** @param {string} kind @param {number} fraction Of the plot's height. */
function layer(kind, fraction) {
  const element = make(`i.${kind}`);
  element.style.height = `${(100 * fraction).toFixed(1)}%`;
  return element;
}

/** @param {Day} day */
function column({ own, borrowed, peak, quota, text }) {
  const layers = [layer("peak", peak), layer("borrowed", own + borrowed), layer("own", own)];
  const element = make("div", ...layers, quota !== null && layer("quota", quota));
  return Object.assign(element, { title: text, role: "img", ariaLabel: text });
}

/** @param {Plot} plot */
export function plot({ flavor, resource, top, total, days }) {
  return make(
    "figure",
    make("figcaption", make("b", resource), ` in ${flavor} `, make("span.muted", `${total} hours`)),
    make("div.axis.muted", top),
    make("div.days", ...days.map(column)),
    make("div.axis.muted", make("span", days[0].date), make("span", "today")),
  );
}
