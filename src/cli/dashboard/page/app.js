// Draws what /data returns. Text from the cluster only ever becomes a text node.

/**
 * @typedef {{namespace: string, name: string, uid: string}} Pod
 * @typedef {Record<"flavor" | "resource" | "quota" | "used" | "borrowed" | "lent", string>} Resource
 * @typedef {{kind: string, name: string, depth: number, released: number, waiting: number,
 *   weightedShare?: number, inactive?: {message: string}, resources: Resource[]}} Queue
 * @typedef {{pod: Pod, clusterQueue?: string, position?: number, createdAt: string,
 *   reason: string, message: string}} WaitingPod
 * @typedef {{pod: Pod, clusterQueue: string, rule: string, action: string, spared: boolean}} Victim
 * @typedef {{name: string, decidedAt: string, phase: string, clusterQueue: string,
 *   claimants: Pod[], victims: Victim[]}} Preemption
 * @typedef {{name: string, pods: number, withoutQueue: number, wouldWait: number,
 *   requests: Record<string, string>}} Namespace
 * @typedef {{workload: Record<"namespace" | "kind" | "name", string>, pods: number,
 *   reason: string, message: string}} Waiter
 */
/**
 * @template Row
 * @typedef {{total: number, page: number, size: number, rows: Row[]}} Page
 */
/**
 * @typedef {{server: string, time: string, error: string | null, fairSharing: boolean,
 *   totals: Record<"queues" | "released" | "waiting" | "claims", number>,
 *   reasons: Record<string, number>, tree: Page<Queue>, waiting: Page<WaitingPod>,
 *   preemptions: Page<Preemption>,
 *   observed: {namespaces: Page<Namespace>, charged: Page<Queue>, held: Page<Waiter>} | null}} Data
 */

const REFRESH_MILLISECONDS = 1500;
const VICTIMS_SHOWN = 5;
/** @type {Record<string, number>} */
const UNITS = {
  m: 1e-3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18,
  Mi: 2 ** 20, Gi: 2 ** 30, Ti: 2 ** 40, Pi: 2 ** 50, Ei: 2 ** 60,
};

const query = new URLSearchParams(location.search);
const filter = /** @type {HTMLInputElement} */ (find("#filter"));
let latestRequest = 0;
let timer = 0;

/** @param {string} selector */
function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * @param {string} selector A tag and its classes, such as `td.number`.
 * @param {...(Node | string | false | undefined)} children
 */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/**
 * @param {string} label
 * @param {Record<string, string>} change What a click changes in the query.
 */
function button(label, change) {
  const element = make("button", label);
  element.dataset.change = new URLSearchParams(change).toString();
  return element;
}

/**
 * Keeps the children that have not changed, and with them the focus and the selected text.
 * @param {string} selector
 * @param {HTMLElement[]} children
 */
function fill(selector, children) {
  const parent = find(selector);
  const old = [...parent.children];
  children.forEach((child, index) => {
    if (index >= old.length) parent.append(child);
    else if (!old[index].isEqualNode(child)) old[index].replaceWith(child);
  });
  old.slice(children.length).forEach((child) => child.remove());
}

/** @param {string} quantity */
function number(quantity) {
  return parseFloat(quantity) * (UNITS[quantity.replace(/^\d+/, "")] ?? 1);
}

/** @param {string} quantity */
function amount(quantity) {
  const unit = ["Ti", "Gi", "Mi"].find((name) => number(quantity) >= UNITS[name]);
  return unit && quantity.length > 6 ? (number(quantity) / UNITS[unit]).toFixed(1) + unit : quantity;
}

/** @param {string} since @param {string} now */
function age(since, now) {
  const seconds = Math.max(0, Date.parse(now) - Date.parse(since)) / 1000;
  if (seconds < 60) return "<1m";
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86400)}d`;
}

/** @param {Pod} pod */
function podName(pod) {
  // Only the UID of a whole Job has a slash.
  const kind = pod.uid.includes("/") && make("span.muted", " (Job)");
  return make("span", make("span.muted", `${pod.namespace}/`), pod.name, kind);
}

/** @param {Resource} resource */
function usage(resource) {
  const [used, borrowed, lent] = [resource.used, resource.borrowed, resource.lent].map(number);
  const scale = Math.max(used, number(resource.quota)) || 1;
  const parts = Object.entries({ own: used - borrowed, borrowed, lent }).map(([name, size]) => {
    const part = make(`i.${name}`);
    part.style.width = `${(100 * size) / scale}%`;
    return part;
  });
  return make(
    "div.usage",
    make("span", resource.resource, make("span.muted", ` ${resource.flavor}`)),
    make("span.bar", ...parts),
    make(
      "span",
      `${amount(resource.used)} of ${amount(resource.quota)}`,
      borrowed > 0 && make("span.muted", `, ${amount(resource.borrowed)} borrowed`),
      lent > 0 && make("span.muted", `, ${amount(resource.lent)} lent`),
    ),
  );
}

/** @param {Queue} queue */
function queueRow(queue) {
  const isCohort = queue.kind === "Cohort";
  const name = make(
    "td",
    queue.depth > 0 && make("span.branch"),
    button(queue.name, { filter: queue.name }),
    isCohort && make("span.tag", "cohort"),
    queue.inactive && make("span.tag.bad", "inactive"),
    queue.depth > 0 && !!queue.weightedShare && make("span.tag", `share ${queue.weightedShare}`),
  );
  name.style.setProperty("--depth", String(Math.max(0, queue.depth - 1)));
  return make(
    isCohort ? "tr.cohort" : "tr",
    name,
    make("td.number", queue.released.toLocaleString()),
    make(queue.waiting ? "td.number.warm" : "td.number.muted", queue.waiting.toLocaleString()),
    make("td", ...queue.resources.map(usage), queue.inactive && make("div.fault", queue.inactive.message)),
  );
}

/** @param {WaitingPod} pod @param {string} now */
function podRow(pod, now) {
  return make(
    "tr",
    make("td", podName(pod.pod)),
    make("td", pod.clusterQueue ?? "none", !!pod.position && make("span.muted", ` #${pod.position}`)),
    make("td.number", age(pod.createdAt, now)),
    make("td", make("strong", pod.reason), make("div.muted", pod.message)),
  );
}

/** @param {Namespace} namespace */
function namespaceRow({ name, pods, withoutQueue, wouldWait, requests }) {
  return make(
    "tr",
    make("td", button(name, { filter: name })),
    make("td.number", pods.toLocaleString()),
    make("td.number", withoutQueue.toLocaleString()),
    make(wouldWait ? "td.number.warm" : "td.number.muted", wouldWait.toLocaleString()),
    make("td", Object.entries(requests).map(([resource, quantity]) => `${amount(quantity)} ${resource}`).join(", ")),
  );
}

/** @param {Waiter} waiter */
function waiterRow({ workload, pods, reason, message }) {
  return make(
    "tr",
    make("td", make("span.muted", `${workload.kind} ${workload.namespace}/`), workload.name),
    make("td.number", pods.toLocaleString()),
    make("td", make("strong", reason), make("div.muted", message)),
  );
}

/** @param {Preemption} record */
function preemptionRow(record) {
  const [claimant, ...others] = record.claimants;
  const more = record.victims.length - VICTIMS_SHOWN;
  const victims = record.victims.slice(0, VICTIMS_SHOWN).map((victim) => {
    const fate = victim.spared ? "spared" : victim.action === "TakeOver" ? "displaced" : "evicted";
    const detail = make("span.muted", ` from ${victim.clusterQueue}, ${victim.rule}`);
    return make("div.victim", make(`span.${fate}`, `${fate} `), podName(victim.pod), detail);
  });
  const item = make(
    `li.${record.phase}`,
    make("div.muted", new Date(record.decidedAt).toLocaleString(), make("span.tag", record.phase)),
    make(
      "strong",
      claimant ? make("span", "For ", podName(claimant)) : "Evictions",
      others.length > 0 && ` and ${others.length} more`,
      ` in ${record.clusterQueue}`,
    ),
    ...victims,
    more > 0 && make("div.muted", `and ${more} more in Preemption ${record.name}`),
  );
  item.title = record.name;
  return item;
}

/**
 * @template Row
 * @param {string} list
 * @param {Page<Row>} page
 * @param {(row: Row) => HTMLElement} draw
 * @param {string} whenEmpty
 */
function drawList(list, { total, page, size, rows }, draw, whenEmpty) {
  fill(`#${list} .rows`, rows.map(draw));
  find(`#${list}`).dataset.empty = total ? "" : query.get("filter") ? "Nothing matches the filter." : whenEmpty;
  const turn = (/** @type {string} */ label, /** @type {number} */ to) => {
    const element = button(label, { [list]: String(to) });
    element.toggleAttribute("disabled", to < 0 || to * size >= total);
    return element;
  };
  const range = `${page * size + 1}–${page * size + rows.length} of ${total.toLocaleString()}`;
  fill(`#${list} nav`, total > size ? [make("span.muted", range), turn("Previous", page - 1), turn("Next", page + 1)] : []);
}

/** @param {Data} data */
function draw(data) {
  find("#server").textContent = data.server + (data.fairSharing ? " · fair sharing" : "");
  const { queues, released, waiting, claims } = data.totals;
  const totals = { ClusterQueues: queues, "Released pods": released, "Waiting pods": waiting, "Claims under way": claims };
  fill("#totals", Object.entries(totals).map(([name, n]) => make("div", make("dt", name), make("dd", n.toLocaleString()))));
  fill("#reasons", Object.entries(data.reasons).map(([reason, count]) => {
    const isChosen = query.get("reason") === reason;
    const chip = button(`${reason} ${count.toLocaleString()}`, { reason: isChosen ? "" : reason, waiting: "" });
    chip.ariaPressed = String(isChosen);
    return chip;
  }));
  drawList("tree", data.tree, queueRow, "There is no ClusterQueue yet.");
  drawList("waiting", data.waiting, (pod) => podRow(pod, data.time), "No pod is waiting.");
  drawList("preemptions", data.preemptions, preemptionRow, "No preemption is on record.");
  ["#namespaces", "#charged", "#held"].forEach((list) => (find(list).hidden = !data.observed));
  if (data.observed) {
    drawList("namespaces", data.observed.namespaces, namespaceRow, "");
    drawList("charged", data.observed.charged, queueRow, "They have no queue yet; podgate suggest prints some.");
    drawList("held", data.observed.held, waiterRow, "No pod would have waited.");
  }
}

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  /** @type {Data | undefined} */
  const data = await fetch(`data?${query}`).then((response) => response.json()).catch(() => undefined);
  if (request !== latestRequest) return;
  timer = setTimeout(refresh, REFRESH_MILLISECONDS);
  const error = data ? data.error : "podgate dashboard does not answer";
  find("#error").hidden = !error;
  find("#error").textContent = error && `This page is out of date: ${error}`;
  if (data) draw(data);
}

/** @param {URLSearchParams} change */
function navigate(change) {
  if (change.has("filter")) ["tree", "waiting", "preemptions", "namespaces", "charged", "held"].forEach((list) => query.delete(list));
  change.forEach((value, name) => (value ? query.set(name, value) : query.delete(name)));
  filter.value = query.get("filter") ?? "";
  history.replaceState(null, "", `?${query}`);
  refresh();
}

filter.addEventListener("input", () => navigate(new URLSearchParams({ filter: filter.value })));
document.addEventListener("click", ({ target }) => {
  const change = target instanceof HTMLElement && target.dataset.change;
  if (change) navigate(new URLSearchParams(change));
});
filter.value = query.get("filter") ?? "";
refresh();
