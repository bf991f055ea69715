// The map as tables, with the figures that it has no room for.

import { byId, html, show } from "./dom.js";
import { bitRate, byteRate, bytes, count, finePercent, millis, percent, span } from "./format.js";
import { brokerCondition } from "./map.js";
import { hasFallenBack, isLossy, linkCondition } from "./model.js";
import { badge, notice, table } from "./widgets.js";

const MAX_LINKS = 200;
const TONES = /** @type {const} */ ({ up: "good", suspect: "warn", down: "bad" });

/** @param {import("./model.js").Link} link */
function measurementsOf(link) {
  const transport = link.tcp ? "TCP" : "datagrams";
  return [
    hasFallenBack(link) ? badge("warn", transport) : transport,
    isLossy(link) ? badge("warn", finePercent(link.loss)) : finePercent(link.loss),
    finePercent(link.repair),
    bitRate(link.bandwidth),
  ];
}

/** @param {import("./model.js").Model} model */
export function showInventory(model) {
  if (!byId("inventory").hasAttribute("open")) return;
  const { focus } = model;
  /** @param {string} key */
  const rate = (key) => count(model.rates.perSecond(key) ?? 0);
  const brokers = model.brokers.filter(({ name }) => focus === null || name === focus).map((broker) => {
    const { name, site, report } = broker;
    const { tone, text } = brokerCondition(broker, model.reports !== null);
    const figures = report
      ? [percent(report.load), count(report.clients), rate(`${name}:published`), rate(`${name}:delivered`)]
      : ["–", "–", "–", "–"];
    return [name, site, badge(tone, text), ...figures];
  });
  const links = model.links
    .filter(({ a, b }) => focus === null || a === focus || b === focus)
    .sort((x, y) => Number(linkCondition(y) !== "up") - Number(linkCondition(x) !== "up"));
  const rows = links.slice(0, MAX_LINKS).map((link) => [
    `${link.a} – ${link.b}`,
    badge(TONES[link.state], link.heldDown ? `${link.state}, held down` : link.state),
    millis(link.state === "down" ? null : link.latency),
    byteRate(link.state === "down" ? null : link.rate),
    ...(link.state === "down" ? ["–", "–", "–", "–"] : measurementsOf(link)),
    link.load === null ? "–" : percent(link.load),
    bytes(link.queued),
  ]);
  const hubs = model.brokers.filter(({ name }) => focus === null || name === focus);
  const edges = hubs
    .flatMap(({ name, report }) => (report?.edges?.list ?? []).map((edge) => ({ ...edge, hub: name })))
    .sort((x, y) => (y.away_s ?? -1) - (x.away_s ?? -1))
    .slice(0, MAX_LINKS)
    .map(({ name, hub, state, away_s, error, rtt_ms, backlog_bytes }) => [
      name,
      hub,
      away_s === null ? badge(error ? "bad" : "good", error ?? state) : badge("warn", `away for ${span(away_s)}`),
      millis(rtt_ms === null ? null : rtt_ms / 2),
      bytes(backlog_bytes),
    ]);
  const unlisted = hubs.reduce((sum, { report }) =>
    sum + (report?.edges ? report.edges.serving + report.edges.standby + report.edges.away : 0), -edges.length);
  const scrolling = { class: "scroll", tabindex: 0 };
  show(byId("tables"),
    html("div", scrolling,
      table(["Broker", "Site", "State", ">Load", ">Clients", ">Published/s", ">Delivered/s"], brokers)),
    html("div", scrolling,
      table(["Link", "State", ">One way", ">Busier direction", "Transport", ">Loss", ">Repair", ">Bandwidth",
        ">Of its setting", ">Queued"], rows)),
    links.length > MAX_LINKS && notice(`${links.length - MAX_LINKS} more. Pick a broker to see its links.`),
    edges.length > 0 && html("div", scrolling, table(["Edge", "Hub", "State", ">One way", ">Waiting"], edges)),
    unlisted > 0 && notice(`${unlisted} more. At a hub, plait status --edges lists all.`));
}
