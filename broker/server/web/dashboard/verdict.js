// The top of the page: the totals, whether the budgets hold, and why not.

import { RECENT_MS } from "./budgets.js";
import { byId, html, show } from "./dom.js";
import { clock, count, finePercent, millis, path, percent, plural, some, span } from "./format.js";
import { hasFallenBack, isHot, isLossy } from "./model.js";
import { SIGNS, topicButton } from "./widgets.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./budgets.js").Standing} Standing
 * @typedef {import("./dom.js").Child} Child
 * @typedef {{tone: import("./widgets.js").Tone, headline: string, causes: Child[][]}} Verdict
 */

const MAX_MISSES = 3;

/**
 * The least latency over the links that are not down.
 * @param {import("./model.js").Link[]} links
 * @param {string} from
 * @param {string} to
 */
function fastest(links, from, to) {
  const best = new Map([[from, 0]]);
  for (let improved = true; improved;) {
    improved = false;
    for (const { a, b, state, latency } of links) {
      if (state === "down" || latency === null) continue;
      for (const [here, there] of [[a, b], [b, a]]) {
        const through = (best.get(here) ?? Infinity) + latency;
        if (through < (best.get(there) ?? Infinity)) {
          best.set(there, through);
          improved = true;
        }
      }
    }
  }
  return best.get(to) ?? Infinity;
}

/**
 * The likeliest cause of a lane's misses. Only the picked topic's routes are known, so the others
 * are judged by the links.
 * @param {Model} model
 * @param {?string} pattern
 * @param {import("./budgets.js").Lane} lane
 */
function causeOf(model, pattern, { from, to, budget }) {
  const least = fastest(model.links, from, to);
  if (least === Infinity) return "There is no path.";
  if (budget !== null && least > budget) return `No path is fast enough: the fastest takes ${millis(least)}.`;
  const route = model.picked?.routes.find((each) =>
    each.pattern === pattern && each.from === from && each.to === to);
  if (route?.budget_met === false) return route.reason;
  const reroute = model.events.find((event) =>
    event.kind === "reroute" && event.subject === pattern && event.broker === from && event.to === to);
  if (reroute && model.surveyedAt - reroute.at < 1.5 * RECENT_MS) {
    return `Rerouted ${span((model.surveyedAt - reroute.at) / 1000)} ago: ${reroute.reason}`;
  }
  const way = route?.paths[0]?.brokers ?? [from, to];
  const overloaded = way.find((name) => model.reports?.get(name)?.state === "overloaded");
  if (overloaded) return `${overloaded} is overloaded.`;
  const crossed = model.links.filter(({ a, b }) => way.includes(a) && way.includes(b));
  const hot = crossed.find(isHot);
  if (hot) return `The link ${hot.a} – ${hot.b} is ${percent(hot.load ?? 0)} full.`;
  const blocked = crossed.find(hasFallenBack);
  if (blocked) return `The link ${blocked.a} – ${blocked.b} has fallen back to TCP, where a loss delays all behind it.`;
  const lossy = crossed.find(isLossy);
  if (lossy) return `The link ${lossy.a} – ${lossy.b} loses ${finePercent(lossy.loss)} of its packets.`;
  if (model.policies.some((policy) => policy.pattern === pattern && policy.routing === "direct")) {
    return `Its routing is direct, whatever the latency; the fastest path takes ${millis(least)}.`;
  }
  return `The fastest path takes ${millis(least)}, so look for queues, stalls or a slow subscriber.`;
}

/**
 * What is wrong with the overlay, whether or not a budget suffers.
 * @param {Model} model
 */
function troublesOf({ status, brokers, links, queries }) {
  const lost = brokers.filter(({ reachable }) => !reachable).map(({ name }) => name);
  /** @param {(link: import("./model.js").Link) => boolean} test */
  const linksThat = (test) => links
    .filter((link) => test(link) && !lost.includes(link.a) && !lost.includes(link.b))
    .map(({ a, b }) => `${a} – ${b}`);
  /** @type {[string, string[]][]} */
  const lists = [
    ["Unreachable", lost],
    ["Links down", linksThat(({ state }) => state === "down")],
    ["Links suspect", linksThat(({ state }) => state === "suspect")],
    ["Links nearly full", linksThat(isHot)],
    ["Links losing packets", linksThat(isLossy)],
    ["Links fallen back to TCP", linksThat(hasFallenBack)],
    ["Overloaded", brokers.flatMap(({ name, report }) =>
      (report?.state === "overloaded" ? name + (report.hindrance ? ` (${report.hindrance})` : "") : []))],
    ["Edges away", brokers.flatMap(({ name, report }) =>
      (report?.edges?.away ? `${report.edges.away} from ${name}` : []))],
    ["Queries failed", (queries ?? []).filter(({ state }) => state === "failed").map(({ name }) => name)],
    ["Store", status?.store?.error ? [status.store.error] : []],
    ["Not ready", status && !status.ready ? [status.name] : []],
  ];
  return lists.filter(([, names]) => names.length > 0).map(([what, names]) => `${what}: ${some(names)}.`);
}

/**
 * @param {Model} model
 * @param {Standing} standing
 */
function describeMiss(model, { pattern, worst }) {
  if (worst === null) return [];
  return [
    pattern === null ? "Topics without a policy" : topicButton(pattern),
    `, ${path([worst.from, worst.to])}: ${percent(worst.missed / worst.count)} missed` +
      `${worst.budget === null ? "" : ` the budget of ${millis(worst.budget)}`}. ${causeOf(model, pattern, worst)}`,
  ];
}

/**
 * @param {Model} model
 * @param {Standing[]} standings
 * @returns {Verdict}
 */
function judge(model, standings) {
  const troubles = troublesOf(model);
  const causes = troubles.length > 0 ? [[troubles.join(" ")]] : [];
  if (model.reports === null) {
    const failure = model.failures.get("survey");
    if (failure === undefined) return { tone: "quiet", headline: "Asking the brokers…", causes };
    const headline = failure.refused ? "You may not see whether budgets hold" : "Budgets are unknown";
    return { tone: "warn", headline, causes: [[failure.message], ...causes] };
  }
  const active = standings.filter((each) => each.count > 0 && (each.budget !== null || each.missed > 0));
  const missed = active.filter((each) => each.missed > 0).sort((a, b) => b.missed / b.count - a.missed / a.count);
  if (missed.length > 0) {
    return {
      tone: "bad",
      headline: `${missed.length} of ${plural(active.length, "budget")} missed in the last ${RECENT_MS / 1000} s`,
      causes: [...missed.slice(0, MAX_MISSES).map((each) => describeMiss(model, each)), ...causes],
    };
  }
  const calm = troubles.length === 0;
  if (calm) causes.push(["Every broker is reachable and every link is up."]);
  if (active.length === 0) {
    return { tone: calm ? "quiet" : "warn", headline: "No messages with a budget are arriving", causes };
  }
  // A broker that cannot be reached reports no misses.
  const whole = model.brokers.every(({ report }) => report !== undefined);
  const headline = whole ? "All budgets hold" : "Budgets hold at the brokers that answer";
  return { tone: calm ? "good" : "warn", headline, causes };
}

/** @param {Model} model */
function showTotals({ status, brokers, links, reports, rates }) {
  if (status === null) return;
  const site = status.site ? ` at ${status.site}` : "";
  show(byId("identity"), `seen from ${status.name}${site} · ${status.version} · up ${span(status.uptime_s)}`);
  /** @param {(name: string, report: import("./api.js").Report) => ?number} figure */
  const total = (figure) => {
    const known = [...(reports ?? [])].flatMap(([name, report]) => figure(name, report) ?? []);
    return known.length === 0 ? "–" : count(known.reduce((sum, each) => sum + each));
  };
  const totals = [
    [`${brokers.filter(({ reachable }) => reachable).length}/${brokers.length}`, "brokers"],
    [`${links.filter(({ state }) => state === "up").length}/${links.length}`, "links up"],
  ];
  if (reports !== null) {
    if (brokers.some(({ report }) => report?.edges?.list.length)) {
      totals.push([total((_, report) => report.edges?.serving ?? null), "edges"]);
    }
    totals.push(
      [total((_, report) => report.clients), "clients"],
      [total((name) => rates.perSecond(`${name}:published`)), "published/s"],
      [total((name) => rates.perSecond(`${name}:delivered`)), "delivered/s"]);
  }
  show(byId("totals"), ...totals.map(([figure, what]) => html("li", {}, html("b", {}, figure), ` ${what}`)));
}

/**
 * @param {Model} model
 * @param {Standing[]} standings
 */
export function showVerdict(model, standings) {
  const failure = model.failures.get("status");
  const offline = failure !== undefined && !failure.refused;
  const since = model.heardAt > 0 ? `The page shows what it knew at ${clock(model.heardAt)}. ` : "";
  /** @type {Verdict} */
  const { tone, headline, causes } = !offline ? judge(model, standings) : {
    tone: "bad",
    headline: `Cannot reach ${model.status?.name ?? "the broker"}`,
    causes: [[
      failure.status > 0 && `${failure.message}. `,
      `${since}It keeps trying, and every other broker serves this dashboard too.`,
    ]],
  };
  document.body.classList.toggle("offline", offline);
  document.title = `${SIGNS[tone]} ${model.status?.name ?? ""} · Plait`;
  byId("verdict").className = tone === "quiet" ? "" : tone;
  show(byId("headline"), `${SIGNS[tone]} ${headline}`);
  show(byId("causes"), ...causes.map((cause) => html("li", {}, ...cause)));
  showTotals(model);
}
