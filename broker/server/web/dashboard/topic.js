// The topic panel: what can be picked, and the picked topic's policy and paths.

import { byId, html, show } from "./dom.js";
import { millis, path } from "./format.js";
import { showPlot } from "./plot.js";
import { absence, aside, badge, code, notice } from "./widgets.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./api.js").Route} Route
 */

const MAX_ROUTES = 100;
const MAX_SUGGESTIONS = 100;

/**
 * A topic that stands for a pattern, since the broker is asked about topics. It is odd and deep so
 * that no more specific policy is likely to claim it.
 * @param {string} pattern
 */
export function exampleOf(pattern) {
  return pattern.split("/").map((level) => (level === "+" ? "_" : level === "#" ? "_/_/_" : level)).join("/");
}

/**
 * The topics of the hot flows, but for those whose names were cut short.
 * @param {Model} model
 */
const hotTopics = (model) =>
  model.flows().flatMap(({ topic }) => (topic === null || topic.endsWith("...") ? [] : topic));

/**
 * What to show until the user picks: a budget in trouble, else the busiest one, else any traffic.
 * @param {Model} model
 * @param {import("./budgets.js").Standing[]} standings
 */
export function defaultTopic(model, standings) {
  const [busiest] = standings
    .filter(({ pattern, count }) => pattern !== null && count > 0)
    .sort((a, b) => b.missed - a.missed || Number(b.budget !== null) - Number(a.budget !== null) ||
      b.count - a.count);
  return busiest?.pattern ?? hotTopics(model)[0] ?? "";
}

/** @param {Route} route */
const inTrouble = (route) => !route.reachable || route.budget_met === false;

/** @param {Route} route */
function describeRoute(route) {
  const [first, ...spare] = route.paths;
  const of = route.budget_ms === null ? "" : ` of ${millis(route.budget_ms)}`;
  return html("li", {},
    html("p", {},
      html("b", {}, path(first?.brokers ?? [route.from, route.to])),
      " ",
      first ? badge(inTrouble(route) ? "bad" : "good", millis(first.latency_ms) + of) : badge("bad", "no path"),
      route.stripes !== null &&
        aside(` · ${route.stripes} stripes${route.paths.length > route.stripes ? " and parity" : ""}`),
      ...spare.map((other) => aside(` · ${other.role} ${path(other.brokers)}, ${millis(other.latency_ms)}`))),
    html("p", { class: "quiet" }, route.reason));
}

/**
 * @param {Model} model
 * @param {?string} pattern
 */
function describePolicy(model, pattern) {
  if (pattern === null) {
    return ["No policy, so it is measured with all topics that have none. ", code("plait topic set"),
      " gives it one."];
  }
  const policy = model.policies.find((each) => each.pattern === pattern);
  if (policy === undefined) return ["Policy ", code(pattern)];
  const budget = policy.budget_ms === null ? "no budget" : `budget ${millis(policy.budget_ms)}`;
  return ["Policy ", code(pattern), `: ${budget}, ${policy.routing} routing, ${policy.delivery} delivery`];
}

/** @param {Model} model */
export function showTopic(model) {
  // Browsers close the list of suggestions when it changes.
  if (document.activeElement !== byId("topic")) {
    const topics = new Set([...hotTopics(model), ...model.policies.map(({ pattern }) => pattern)]);
    show(byId("suggestions"),
      ...[...topics].slice(0, MAX_SUGGESTIONS).sort().map((value) => html("option", { value })));
  }
  if (model.picked === null) {
    show(byId("policy"));
    show(byId("routes"));
    show(byId("plot"), model.topic === "" && model.reports !== null
      ? notice("Nothing is flowing yet. Type a topic to see its paths and latency.")
      : absence(model.failures.get("survey") ?? model.failures.get("topic")));
    return;
  }
  const routes = model.routes().sort((a, b) => Number(inTrouble(b)) - Number(inTrouble(a)));
  show(byId("policy"), ...describePolicy(model, model.picked.pattern));
  showPlot(model, model.picked.pattern);
  show(byId("routes"),
    html("ul", {}, ...routes.slice(0, MAX_ROUTES).map(describeRoute)),
    routes.length === 0 &&
      notice(`No paths: it has not lately crossed a link${model.focus === null ? "" : ` of ${model.focus}`}.`),
    routes.length > MAX_ROUTES && notice(`${routes.length - MAX_ROUTES} more. Pick a broker to see its paths.`));
}
