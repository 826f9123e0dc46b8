// Turns each kind of row in /data into an element.

import { button, labelled, link, make } from "./dom.js";

/**
 * @typedef {{namespace: string, name: string, uid: string}} Pod
 * @typedef {Record<"namespace" | "kind" | "name", string>} Workload
 * @typedef {{flavor: string, resource: string, parts: Record<"own" | "borrowed" | "lent", number>,
 *   text: Record<"quota" | "used" | "borrowed" | "lent", string>}} Resource
 * @typedef {{kind: string, name: string, depth: number, released: number, waiting: number, waitingSince?: string,
 *   weightedShare?: number, inactive?: {message: string}, resources: Resource[]}} Queue
 * @typedef {{pod: Pod, workload: Workload, jobPods?: number, clusterQueue?: string, position?: number,
 *   createdAt: string, reason: string, message: string}} WaitingPod
 * @typedef {{workload: Workload, clusterQueue: string, released: number, waiting: number, held: string}} Holder
 * @typedef {{pod: Pod, workload: Workload | null, clusterQueue: string, rule: string, action: string,
 *   spared: boolean, isSought: boolean}} Victim
 * @typedef {{name: string, decidedAt: string, phase: string, clusterQueue: string,
 *   claimants: Pod[], workload: Workload | null, victims: Victim[]}} Preemption
 * @typedef {{name: string, pods: number, withoutQueue: number, wouldWait: number, text: string}} Namespace
 * @typedef {{workload: Workload, pods: number, reason: string, message: string}} Waiter
 * @typedef {{heading?: string, line?: string, table?: {header: string[], rows: string[][]}}} Block
 */

const VICTIMS_SHOWN = 5;

/** @param {number} seconds */
export function span(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)}s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86400)}d`;
}

/**
 * To the minute, so that a row does not change every second.
 * @param {string} since @param {string} now
 */
function age(since, now) {
  const seconds = (Date.parse(now) - Date.parse(since)) / 1000;
  return seconds < 120 ? "<2m" : span(seconds);
}

/** @param {number} count @param {string} style Unless it is 0. */
function number(count, style = "") {
  return make(`td.number${count ? style : ".muted"}`, count.toLocaleString());
}

/** @param {Workload} workload @param {...import("./dom.js").Child} children */
function workloadLink({ namespace, kind, name }, ...children) {
  return link({ workload: `${namespace}/${kind}/${name}` }, ...children);
}

/** @param {Pod} pod @param {Workload | null} workload */
function podLink({ namespace, name, uid }, workload) {
  // Only the UID of a whole job has a slash.
  const isJob = uid.includes("/");
  const kind = isJob && make("span.muted", ` (${workload?.kind ?? "Job"})`);
  const own = { namespace, kind: isJob ? "Job" : "Pod", name };
  return workloadLink(workload ?? own, make("span.muted", `${namespace}/`), name, kind);
}

/** @param {string} name */
function queueLink(name) {
  return link({ queue: name }, name);
}

/** @param {Resource} resource */
function usage({ flavor, resource, parts, text }) {
  const bars = /** @type {const} */ (["own", "borrowed", "lent"]).map((name) => {
    const bar = make(`i.${name}`);
    bar.style.width = `${100 * parts[name]}%`;
    return bar;
  });
  return make(
    "div.usage",
    make("span", resource, make("span.muted", ` ${flavor}`)),
    make("span.bar", ...bars),
    make(
      "span",
      `${text.used} of ${text.quota}`,
      parts.borrowed > 0 && make("span.muted", `, ${text.borrowed} borrowed`),
      parts.lent > 0 && make("span.muted", `, ${text.lent} lent`),
    ),
  );
}

/** @param {Queue} queue @param {string} now */
export function queueRow(queue, now) {
  const isCohort = queue.kind === "Cohort";
  const name = make(
    "td",
    queue.depth > 0 && make("span.branch"),
    isCohort ? link({ cohort: queue.name }, queue.name) : queueLink(queue.name),
    isCohort && make("span.tag", "cohort"),
    queue.inactive && make("span.tag.bad", "inactive"),
    queue.depth > 0 && !!queue.weightedShare && make("span.tag", `share ${queue.weightedShare}`),
  );
  name.style.setProperty("--depth", String(Math.max(0, queue.depth - 1)));
  return make(
    isCohort ? "tr.cohort" : "tr",
    name,
    number(queue.released),
    number(queue.waiting, ".warm"),
    make("td.number", queue.waitingSince && age(queue.waitingSince, now)),
    make("td.wide", ...queue.resources.map(usage), queue.inactive && make("div.fault", queue.inactive.message)),
  );
}

/** @param {WaitingPod} pod @param {string} now */
export function podRow(pod, now) {
  return make(
    "tr",
    make("td", podLink(pod.pod, pod.workload)),
    make("td", pod.clusterQueue ? queueLink(pod.clusterQueue) : "none", !!pod.position && make("span.muted", ` #${pod.position}`)),
    make("td.number", age(pod.createdAt, now)),
    make("td.wide", make("strong", pod.reason), make("div.muted", pod.message)),
  );
}

/** @param {Workload} workload */
function fullName({ kind, namespace, name }) {
  return make("span", make("span.muted", `${kind} ${namespace}/`), name);
}

/** @param {Holder} holder */
export function holderRow({ workload, clusterQueue, released, waiting, held }) {
  return make(
    "tr",
    make("td", workloadLink(workload, fullName(workload))),
    make("td", queueLink(clusterQueue)),
    number(released),
    number(waiting, ".warm"),
    make("td", held),
  );
}

/** @param {Namespace} namespace */
export function namespaceRow({ name, pods, withoutQueue, wouldWait, text }) {
  return make("tr", make("td", button(name, name, { filter: name })), number(pods), number(withoutQueue), number(wouldWait, ".warm"), make("td", text));
}

/** @param {Waiter} waiter */
export function waiterRow({ workload, pods, reason, message }) {
  return make("tr", make("td", fullName(workload)), number(pods), make("td.wide", make("strong", reason), make("div.muted", message)));
}

/** @param {Preemption} record */
export function preemptionRow(record) {
  const [claimant, ...others] = record.claimants;
  const shown = record.victims.filter((victim, index) => victim.isSought || index < VICTIMS_SHOWN);
  const more = record.victims.length - shown.length;
  const victims = shown.map((victim) => {
    const fate = victim.spared ? "spared" : victim.action === "TakeOver" ? "displaced" : "evicted";
    const detail = make("span.muted", " from ", queueLink(victim.clusterQueue), `, ${victim.rule}`);
    return make("div.victim", make(`span.${fate}`, `${fate} `), podLink(victim.pod, victim.workload), detail);
  });
  const item = make(
    `li.${record.phase}`,
    make("div.muted", new Date(record.decidedAt).toLocaleString(), make("span.tag", record.phase)),
    make(
      "strong",
      claimant ? make("span", "For ", podLink(claimant, record.workload)) : "Evictions",
      others.length > 0 && ` and ${others.length} more`,
      " in ",
      queueLink(record.clusterQueue),
    ),
    ...victims,
    more > 0 && make("div.muted", link({ filter: record.name }, `and ${more} more`)),
  );
  item.title = record.name;
  return item;
}

/**
 * One piece of what the command line would print.
 * @param {Block} block
 */
export function detail({ heading, line, table }) {
  if (!table) return heading ? make("h3", heading) : make("p", line);
  const { header, rows } = table;
  const body = make("tbody", ...rows.map((cells) => labelled(make("tr", ...cells.map((cell) => make("td", cell))), header)));
  return header.length ? make("table", make("thead", make("tr", ...header.map((name) => make("th", name)))), body) : make("table.facts", body);
}
