// Draws the overlay: brokers, links with their latency, state and load, and the topic's paths.

import { byId, show, svg } from "./dom.js";
import { bitRate, byteRate, finePercent, millis, percent, plural } from "./format.js";
import { Layout } from "./layout.js";
import { hasFallenBack, isHot, isLossy, linkCondition, linkKey } from "./model.js";
import { absence, SIGNS } from "./widgets.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./model.js").Broker} Broker
 * @typedef {import("./model.js").Link} Link
 * @typedef {import("./layout.js").Point} Point
 * @typedef {import("./layout.js").Size} Size
 * @typedef {{crowded: boolean, box: Size, area: Size, at: (name: string) => Point}} Scene
 */

const CROWDED_FROM = 13;
const TAG_ALL_LINKS_UP_TO = 15;
const DENSE_FROM_LINKS = 150;
const SPARE_PATHS_UP_TO = 6;
const TAG = { width: 70, height: 28 };
const layout = new Layout();

/**
 * @param {Broker} broker
 * @param {boolean} surveyed
 * @returns {{tone: import("./widgets.js").Tone, text: string}}
 */
export function brokerCondition({ reachable, report }, surveyed) {
  if (!reachable) return { tone: "bad", text: "unreachable" };
  if (report === undefined) {
    return surveyed ? { tone: "warn", text: "no answer" } : { tone: "good", text: "reachable" };
  }
  if (report.state === "closed") return { tone: "warn", text: "takes no work" };
  return { tone: report.state === "overloaded" ? "warn" : "good", text: report.state };
}

/**
 * @param {Model} model
 * @param {number} room The width that the page has for the map.
 * @returns {Scene}
 */
function setScene({ brokers, links }, room) {
  const crowded = brokers.length >= CROWDED_FROM;
  const letters = Math.min(14, Math.max(...brokers.map(({ name }) => name.length)));
  const box = crowded
    ? { width: 24 + 6.5 * letters, height: 20 }
    : { width: Math.max(96, 16 + 8.5 * letters), height: 40 };
  const spaced = { width: box.width + 10, height: box.height + 10 };
  const width = Math.max(room, crowded ? 720 : brokers.length > 5 ? 520 : 320);
  const needed = (3 * brokers.length * spaced.width * spaced.height) / width;
  const area = { width, height: Math.max(crowded ? 600 : 410, 100 * Math.ceil(needed / 100)) };
  const places = layout.place(
    brokers.map(({ name }) => name), links.map(({ a, b }) => linkKey(a, b)), area, spaced);
  return { crowded, box, area, at: (name) => places.get(name) ?? { x: 0, y: 0 } };
}

/**
 * @param {Link} link
 * @returns {[string, string]}
 */
function linkWords(link) {
  if (link.state === "down") return [`${SIGNS.bad} down`, ""];
  if (link.state === "suspect") return [`${SIGNS.warn} suspect`, millis(link.latency)];
  if (isHot(link)) return [millis(link.latency), `${SIGNS.warn} ${percent(link.load ?? 0)} full`];
  if (hasFallenBack(link)) return [millis(link.latency), `${SIGNS.warn} no UDP`];
  if (isLossy(link)) return [millis(link.latency), `${SIGNS.warn} ${finePercent(link.loss)} loss`];
  return [millis(link.latency), link.rate === null ? "" : byteRate(link.rate)];
}

/**
 * All that is known of a link, for its tooltip.
 * @param {Link} link
 */
function linkDetails(link) {
  const words = linkWords(link);
  if (link.state !== "down") {
    words.push(
      link.tcp ? "TCP" : "datagrams",
      link.loss && linkCondition(link) !== "lossy" ? `${finePercent(link.loss)} loss` : "",
      link.repair ? `${finePercent(link.repair)} repair` : "",
      link.bandwidth === null ? "" : `bandwidth ${bitRate(link.bandwidth)}`);
  }
  return `${link.a} – ${link.b}: ${words.filter(Boolean).join(", ")}`;
}

/** @type {(link: Link, name: ?string) => boolean} */
const touches = (link, name) => link.a === name || link.b === name;

/**
 * @param {Link} link
 * @param {Scene} scene
 * @param {?string} focus
 */
function drawLink(link, { at, crowded }, focus) {
  const ends = { x1: at(link.a).x, y1: at(link.a).y, x2: at(link.b).x, y2: at(link.b).y };
  const weight = Math.round(Math.log10(Math.max(1, (link.rate ?? 0) / 3000)) * (crowded ? 2 : 3));
  const faded = focus !== null && !touches(link, focus) ? " faded" : "";
  return svg("g", { class: `link ${linkCondition(link)}${faded}`, "data-link": linkKey(link.a, link.b) },
    svg("title", {}, linkDetails(link)),
    svg("line", { ...ends, "stroke-width": link.state === "up" ? 1 + weight / 2 : 2.5 }),
    svg("line", { ...ends, class: "reach" }));
}

/**
 * Labels the links, each at the first spot along it that is free. On a large map one that finds
 * none goes without.
 * @param {Link[]} links The most important first. Where labels overlap, those lie on top.
 * @param {Point[]} brokers
 * @param {Scene} scene
 */
function drawTags(links, brokers, { at, box, crowded }) {
  const taken = brokers.map((point) => ({ ...point, ...box }));
  return links.map((link) => {
    const [a, b] = [at(link.a), at(link.b)];
    const spots = [0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74].map((share) => (
      { x: a.x + share * (b.x - a.x), y: a.y + share * (b.y - a.y) }));
    const spot = spots.find(({ x, y }) => taken.every((other) =>
      Math.abs(other.x - x) >= (other.width + TAG.width) / 2 ||
      Math.abs(other.y - y) >= (other.height + TAG.height) / 2)) ?? (crowded ? null : spots[0]);
    if (spot === null) return null;
    taken.push({ ...spot, ...TAG });
    const [first, second] = linkWords(link);
    const height = second ? TAG.height : 16;
    return svg("g", { class: `tag ${linkCondition(link)}`, transform: `translate(${spot.x} ${spot.y})` },
      svg("rect", { x: -TAG.width / 2, y: -height / 2, width: TAG.width, height, rx: 5 }),
      svg("text", { y: second ? -2 : 4 }, first),
      svg("text", { y: 11, class: "second" }, second));
  }).reverse();
}

/**
 * The hops of the routes, each once, as part of a first path if it is on any.
 * @param {import("./api.js").Route[]} routes
 */
function hopsOf(routes) {
  /** @type {Map<string, {from: string, to: string, kind: string}>} */
  const hops = new Map();
  for (const path of routes.flatMap((route) => route.paths)) {
    const kind = path.role === "first" ? "first" : "spare";
    if (kind === "spare" && routes.length > SPARE_PATHS_UP_TO) continue;
    for (const { from, to } of path.hops) {
      const key = `${from} ${to}`;
      if (kind === "first" || !hops.has(key)) hops.set(key, { from, to, kind });
    }
  }
  return [...hops.values()];
}

/**
 * An arrow beside the link, so that the link's own state stays in sight.
 * @param {{from: string, to: string, kind: string}} hop
 * @param {Scene} scene
 */
function drawHop({ from, to, kind }, { at, box, crowded }) {
  const [a, b] = [at(from), at(to)];
  const length = Math.hypot(b.x - a.x, b.y - a.y) || 1;
  const [dx, dy] = [(b.x - a.x) / length, (b.y - a.y) / length];
  const side = crowded ? 3 : 7;
  const [ox, oy] = [-dy * side, dx * side];
  // How far before the centre of its target the shifted line meets the box.
  const edge = Math.min(
    (box.width / 2 + Math.sign(dx) * ox) / Math.abs(dx),
    (box.height / 2 + Math.sign(dy) * oy) / Math.abs(dy));
  const short = Math.min(length - 1, edge + 9);
  return svg("line", {
    class: `hop ${kind}`,
    "data-hop": `${from} ${to}`,
    "marker-end": `url(#arrow-${kind})`,
    x1: a.x + ox,
    y1: a.y + oy,
    x2: b.x + ox - dx * short,
    y2: b.y + oy - dy * short,
  });
}

/**
 * @param {Broker} broker
 * @param {Model} model
 * @param {Scene} scene
 * @param {boolean} isEnd Whether a path starts or ends here.
 */
function drawBroker(broker, model, { at, box, crowded }, isEnd) {
  const { name, site, report } = broker;
  const { tone, text } = brokerCondition(broker, model.reports !== null);
  const sign = tone === "good" ? "" : `${SIGNS[tone]} `;
  const load = report ? `load ${percent(report.load)}` : "";
  const edges = report?.edges?.serving ? `serves ${plural(report.edges.serving, "edge")}` : "";
  const summary = [name, site, text, load, edges].filter(Boolean).join(", ");
  // Names in a fleet tend to differ at their ends.
  const label = name.length > 14 ? `${name.slice(0, 7)}…${name.slice(-6)}` : name;
  const attributes = {
    class: `broker ${tone}${isEnd ? " end" : ""}`,
    transform: `translate(${at(name).x} ${at(name).y})`,
    "data-broker": name,
    role: "button",
    tabindex: 0,
    "aria-pressed": model.focus === name,
  };
  return svg("g", attributes,
    svg("title", {}, summary),
    svg("rect", { x: -box.width / 2, y: -box.height / 2, ...box, rx: 8 }),
    svg("text", { class: "name", y: crowded ? 4 : -2 }, crowded ? sign + label : label),
    !crowded && svg("text", { class: "second", y: 13 }, text === "normal" ? load : sign + text));
}

/** @param {string} kind */
function arrowhead(kind) {
  const frame = { markerUnits: "userSpaceOnUse", markerWidth: 12, markerHeight: 12 };
  return svg("marker", { id: `arrow-${kind}`, ...frame, refX: 3, refY: 6, orient: "auto" },
    svg("path", { d: "M0 0L12 6L0 12z" }));
}

/** @param {Model} model */
export function showMap(model) {
  const panel = byId("map");
  if (model.status === null) {
    show(panel, absence(model.failures.get("status")));
    return;
  }
  const { brokers, links, focus } = model;
  const scene = setScene(model, panel.clientWidth);
  const routes = model.routes();
  const hops = hopsOf(routes);
  const ends = new Set(routes.flatMap(({ from, to }) => [from, to]));
  const onPath = new Set(hops.map(({ from, to }) => linkKey(from, to)));
  const lost = new Set(brokers.filter(({ reachable }) => !reachable).map(({ name }) => name));
  const tagAll = links.length <= TAG_ALL_LINKS_UP_TO;
  const tagged = [...new Set([
    ...links.filter((link) => !tagAll && touches(link, focus)),
    ...links.filter((link) => linkCondition(link) !== "up" && !lost.has(link.a) && !lost.has(link.b)),
    ...links.filter(({ a, b }) => tagAll || (routes.length <= SPARE_PATHS_UP_TO && onPath.has(linkKey(a, b)))),
  ])];
  const looks = [scene.crowded && "crowded", links.length >= DENSE_FROM_LINKS && !focus && "dense"];
  document.body.classList.toggle("many", scene.crowded);
  show(panel, svg("svg", { ...scene.area, class: looks.filter(Boolean).join(" ") },
    svg("defs", {}, arrowhead("first"), arrowhead("spare")),
    svg("g", {}, ...links.map((link) => drawLink(link, scene, focus))),
    svg("g", {}, ...hops.map((hop) => drawHop(hop, scene))),
    svg("g", {}, ...drawTags(tagged, brokers.map(({ name }) => scene.at(name)), scene)),
    svg("g", {}, ...brokers.map((each) => drawBroker(each, model, scene, ends.has(each.name))))));

  let hint = `pick a broker to see ${tagAll ? "only its paths" : "its links' figures and its paths"}`;
  if (focus !== null) hint = `only what touches ${focus}; pick it again or press Esc for all`;
  if (brokers.length === 1) hint = "this broker is alone; list its neighbours as [[peer]] in its settings";
  show(byId("map-hint"), hint);
}
