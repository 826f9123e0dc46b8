// Keeps the page in step with its address and with /data.

import { button, fill, find, labelled, make } from "./dom.js";
import { plot } from "./plot.js";
import * as rows from "./rows.js";

/**
 * @template Row
 * @typedef {{total: number, page: number, size: number, rows: Row[], above?: Row[]}} Page
 */
/**
 * @typedef {{server: string, time: string, ageSeconds: number, error: string | null, standstill: string | null,
 *   fairSharing: boolean, subject: {namespace?: string, kind: string, name: string} | null, details: rows.Block[],
 *   history: import("./plot.js").Plot[], totals: Record<"queues" | "released" | "waiting" | "claims", number>,
 *   reasons: Record<string, number>, tree: Page<rows.Queue>, waiting: Page<rows.WaitingPod>,
 *   holders: Page<rows.Holder> | null, preemptions: Page<rows.Preemption>,
 *   observed: {namespaces: Page<rows.Namespace>, charged: Page<rows.Queue>, held: Page<rows.Waiter>} | null}} Data
 */

const REFRESH_MILLISECONDS = 1500;
const PATIENCE_MILLISECONDS = 10000;
/** A very large cluster is read every 15 s. */
const STALE_SECONDS = 20;
const LISTS = ["tree", "waiting", "holders", "preemptions", "namespaces", "charged", "held"];
const ORDERS = { "": "By name", fullest: "Fullest", wait: "Longest wait" };

const filter = /** @type {HTMLInputElement} */ (find("#filter"));
const query = () => new URLSearchParams(location.search);
let latestRequest = 0;
let timer = 0;
/** When the cluster was as shown. The wall clock goes on while a laptop sleeps. */
let readAt = Date.now();
/** @type {string | null} */
let trouble = null;

/**
 * @template Row
 * @param {string} list
 * @param {Page<Row> | null | undefined} content
 * @param {(row: Row) => HTMLElement} draw
 * @param {string} whenEmpty
 */
function drawList(list, content, draw, whenEmpty) {
  const section = find(`#${list}`);
  section.hidden = !content;
  if (!content) return;
  const { total, page, size, rows: shown, above = [] } = content;
  const header = [...section.querySelectorAll("th")].map((cell) => cell.textContent ?? "");
  fill(`#${list} .rows`, [...above, ...shown].map((row) => labelled(draw(row), header)));
  section.dataset.empty = total ? "" : query().get("filter") ? "Nothing matches the search." : whenEmpty;
  const turn = (/** @type {string} */ label, /** @type {number} */ to) => {
    const element = button(label, label, { [list]: String(to) });
    // A disabled button would lose the focus.
    element.ariaDisabled = String(to < 0 || to * size >= total);
    return element;
  };
  const range = `${page * size + 1}–${page * size + shown.length} of ${total.toLocaleString()}`;
  fill(`#${list} nav`, total > size ? [make("span.muted", range), turn("Previous", page - 1), turn("Next", page + 1)] : []);
}

/** @param {string} key @param {string} label @param {boolean} isChosen @param {Record<string, string>} change */
function chip(key, label, isChosen, change) {
  const element = button(key, label, change);
  element.ariaPressed = String(isChosen);
  return element;
}

/** @param {Data} data */
function draw(data) {
  const { subject, observed, time } = data;
  const isWorkload = !!subject?.namespace;
  const title = subject ? `${subject.kind} ${isWorkload ? `${subject.namespace}/` : ""}${subject.name}` : "";
  document.title = title ? `${title} · podgate` : "podgate";
  find("#server").textContent = data.server + (data.fairSharing ? " · fair sharing" : "");
  find("#standstill").hidden = !data.standstill;
  find("#standstill").textContent = data.standstill;
  find("#subject").hidden = !subject;
  find("#subject h2").textContent = title;
  fill("#subject .details", data.details.map(rows.detail));
  find("#history").hidden = !data.history.length;
  fill("#history .plots", data.history.map(plot));

  const { queues, released, waiting, claims } = data.totals;
  const totals = { ClusterQueues: queues, "Released pods": released, "Waiting pods": waiting, "Claims under way": claims };
  find("#totals").hidden = !!subject;
  fill("#totals", Object.entries(totals).map(([name, n]) => make("div", make("dt", name), make("dd", n.toLocaleString()))));
  fill("#reasons", Object.entries(data.reasons).map(([reason, count]) => {
    const isChosen = query().get("reason") === reason;
    return chip(reason, `${reason} ${count.toLocaleString()}`, isChosen, { reason: isChosen ? "" : reason, waiting: "" });
  }));
  const orders = subject?.kind === "ClusterQueue" ? [] : Object.entries(ORDERS);
  fill("#orders", orders.map(([sort, label]) => chip(label, label, (query().get("sort") ?? "") === sort, { sort, tree: "" })));

  drawList("tree", isWorkload ? null : data.tree, (queue) => rows.queueRow(queue, time), "There is no such ClusterQueue yet.");
  drawList("waiting", data.waiting, (pod) => rows.podRow(pod, time), "No pod is waiting.");
  drawList("holders", data.holders, rows.holderRow, "No pod holds quota.");
  drawList("preemptions", data.preemptions, rows.preemptionRow, "No preemption is on record.");
  drawList("namespaces", observed?.namespaces, rows.namespaceRow, "");
  drawList("charged", observed?.charged, (queue) => rows.queueRow(queue, time), "They have no queue yet; podgate suggest prints some.");
  drawList("held", observed?.held, rows.waiterRow, "No pod would have waited.");
}

/** It has a timer of its own, so it goes on while a request hangs. */
function drawAge() {
  const seconds = Math.max(0, Date.now() - readAt) / 1000;
  const isStale = !!trouble || seconds >= STALE_SECONDS;
  find("#age").textContent = isStale || seconds >= 5 ? `${rows.span(seconds)} old` : "live";
  find("#age").classList.toggle("bad", isStale);
  const text = isStale ? `This page is out of date: ${trouble ?? "no news has come from the cluster"}` : "";
  find("#error").hidden = !isStale;
  // A screen reader announces every change.
  if (find("#error").textContent !== text) find("#error").textContent = text;
}

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  const answer = fetch(`data${location.search}`, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
  /** @type {Data | undefined} */
  const data = await answer.then((response) => response.json()).catch(() => undefined);
  if (request !== latestRequest) return;
  timer = setTimeout(refresh, REFRESH_MILLISECONDS);
  trouble = data ? data.error : "podgate dashboard does not answer";
  if (data) {
    readAt = Date.now() - 1000 * data.ageSeconds;
    draw(data);
  }
  drawAge();
}

function follow() {
  const wanted = query().get("filter") ?? "";
  if (filter.value !== wanted) filter.value = wanted;
  return refresh();
}

/** @param {URLSearchParams} change */
function adjust(change) {
  const next = query();
  for (const list of change.has("filter") ? LISTS : []) next.delete(list);
  for (const [name, value] of change) value ? next.set(name, value) : next.delete(name);
  history.replaceState(null, "", `?${next}`);
  follow();
}

/** @param {string} address */
async function visit(address) {
  history.pushState(null, "", address);
  await follow();
  scrollTo(0, 0);
  find("main").focus({ preventScroll: true });
}

filter.addEventListener("input", () => adjust(new URLSearchParams({ filter: filter.value })));
document.addEventListener("click", (event) => {
  const control = event.target instanceof Element && event.target.closest("a, button");
  if (control instanceof HTMLAnchorElement && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    visit(control.href);
  } else if (control instanceof HTMLButtonElement && control.ariaDisabled !== "true") {
    adjust(new URLSearchParams(control.dataset.change));
  }
});
addEventListener("popstate", follow);
setInterval(drawAge, 1000);
follow();
