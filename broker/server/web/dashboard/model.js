// All that the page knows of the overlay, in the form that the panels draw from.

import { byName } from "./format.js";
import { Latencies, mergeEvents, Rates } from "./history.js";

/**
 * @typedef {import("./api.js").Report} Report
 * @typedef {import("./api.js").Direction} Direction
 * @typedef {{name: string, site: string, reachable: boolean, report: Report | undefined}} Broker
 * @typedef {object} Link Both directions together, each figure from the worse or busier one.
 * @property {string} a
 * @property {string} b
 * @property {import("./api.js").LinkState} state
 * @property {boolean} heldDown
 * @property {?number} latency One way, in milliseconds.
 * @property {?number} rate Bytes a second.
 * @property {?number} load A share of the bandwidth.
 * @property {number} queued
 * @property {boolean} tcp It sends no datagrams.
 * @property {boolean} fallenBack It sends none though its settings allow them.
 * @property {?number} loss
 * @property {?number} bandwidth Bits a second.
 * @property {?number} repair A share of the budgeted bytes.
 */

/** The share of its bandwidth above which the brokers call a link hot. */
const HOT_LOAD = 0.7;
/** The share of its packets that a link has to lose to be marked. */
const NOTABLE_LOSS = 0.01;
const SEVERITY = { up: 0, suspect: 1, down: 2 };

/** @param {Link} link */
export const isHot = (link) => link.state === "up" && (link.load ?? 0) > HOT_LOAD;

/** @param {Link} link */
export const isLossy = (link) => link.state === "up" && !link.tcp && (link.loss ?? 0) >= NOTABLE_LOSS;

/** @param {Link} link */
export const hasFallenBack = (link) => link.state === "up" && link.fallenBack;

/**
 * The worst that can be said of a link.
 * @param {Link} link
 */
export function linkCondition(link) {
  if (isHot(link)) return "hot";
  if (hasFallenBack(link)) return "fallback";
  return isLossy(link) ? "lossy" : link.state;
}

/**
 * The same for both directions. A broker's name has no space.
 * @param {string} a
 * @param {string} b
 */
export const linkKey = (a, b) => (a < b ? `${a} ${b}` : `${b} ${a}`);

/** @type {(a: ?number, b: ?number) => ?number} */
const larger = (a, b) => (a === null || b === null ? a ?? b : Math.max(a, b));

/** @type {(a: ?number, b: ?number) => ?number} */
const smaller = (a, b) => (a === null || b === null ? a ?? b : Math.min(a, b));

export class Model {
  /** @type {?import("./api.js").Status} */
  status = null;
  /** @type {Broker[]} */
  brokers = [];
  /** @type {Link[]} */
  links = [];
  /** @type {?Map<string, Report>} */
  reports = null;
  /** @type {import("./api.js").Policy[]} */
  policies = [];
  /** @type {?import("./api.js").Query[]} */
  queries = null;
  /** @type {Map<string, import("./api.js").Failure>} By route, while it fails. */
  failures = new Map();
  /** @type {import("./history.js").Moment[]} */
  events = [];
  latencies = new Latencies();
  rates = new Rates();
  #ownRates = new Rates();
  heardAt = 0;
  surveyedAt = 0;

  /** The topic or pattern that is picked. */
  topic = "";
  /** @type {?{pattern: ?string, routes: import("./api.js").Route[]}} Once the survey has told. */
  picked = null;
  /** @type {?string} The broker that is picked on the map. */
  focus = null;

  /**
   * @param {import("./api.js").Status} status
   * @param {number} now
   */
  takeStatus(status, now) {
    this.status = status;
    this.heardAt = now;
    this.#ownRates.expire(now);
    for (const { from, to, bytes_sent } of status.links) {
      if (bytes_sent !== undefined) this.#ownRates.note(`${from} ${to}`, bytes_sent, now);
    }
    this.#join();
  }

  /**
   * @param {import("./api.js").Survey} survey
   * @param {string} topic The one that was picked when the survey was asked for, or "".
   * @param {number} now
   */
  takeSurvey(survey, topic, now) {
    const reports = new Map(Object.entries(survey.brokers));
    this.reports = reports;
    this.heardAt = this.surveyedAt = now;
    for (const [name, report] of reports) {
      this.rates.note(`${name}:published`, report.published, now);
      this.rates.note(`${name}:delivered`, report.delivered, now);
      for (const link of report.links) this.rates.note(`${name} ${link.to}`, link.bytes_sent, now);
    }
    this.rates.expire(now);
    this.latencies.note(reports, now);
    this.events = mergeEvents(this.events, reports, now);
    if (topic !== "" && topic === this.topic) this.#takeRoutes(reports);
    this.#join();
  }

  dropSurvey() {
    this.reports = this.picked = null;
    this.rates = new Rates();
    this.#join();
  }

  /** The picked topic's routes, or only those through the broker in focus. */
  routes() {
    const { focus } = this;
    return (this.picked?.routes ?? []).filter((route) =>
      focus === null || route.from === focus || route.to === focus ||
      route.paths.some((path) => path.brokers.includes(focus)));
  }

  /** Every broker's hot flows, ranked by the load that they put on it. */
  flows() {
    return [...(this.reports ?? [])]
      .flatMap(([broker, report]) =>
        report.flows.map((flow) => ({ ...flow, broker, load: flow.share * report.load })))
      .sort((a, b) => b.load - a.load || b.share - a.share);
  }

  /** @param {Map<string, Report>} reports */
  #takeRoutes(reports) {
    const routes = [...reports.values()]
      .flatMap((report) => report.routes ?? [])
      .filter((route) => route.from !== route.to)
      .sort((a, b) => byName(a.from, b.from) || byName(a.to, b.to));
    // The policy that counts is the one at the origin, and brokers' files may differ.
    const patterns = [...reports.values()].map((report) => report.pattern);
    const pattern = routes.length > 0 ? routes[0].pattern : patterns.find(Boolean) ?? null;
    this.picked = { pattern, routes };
  }

  #join() {
    if (this.status === null) return;
    /** @type {Map<string, Broker>} */
    const brokers = new Map();
    for (const { name, site, reachable } of this.status.brokers) {
      const report = reachable ? this.reports?.get(name) : undefined;
      brokers.set(name, { name, site, reachable, report });
    }
    /** @type {Map<string, Link>} */
    const links = new Map();
    for (const direction of this.status.links) {
      for (const name of [direction.from, direction.to]) {
        // A listed peer that has never answered appears in a link alone.
        if (!brokers.has(name)) {
          brokers.set(name, { name, site: "", reachable: false, report: undefined });
        }
      }
      const key = linkKey(direction.from, direction.to);
      links.set(key, this.#addDirection(links.get(key), direction));
    }
    this.brokers = [...brokers.values()].sort((a, b) => byName(a.name, b.name));
    this.links = [...links.values()].sort((x, y) => byName(x.a, y.a) || byName(x.b, y.b));
    if (this.focus !== null && !brokers.has(this.focus)) this.focus = null;
  }

  /**
   * @param {Link | undefined} other
   * @param {Direction} direction
   * @returns {Link}
   */
  #addDirection(other, direction) {
    const { from, to, state, rtt_ms, held_down, queued_bytes } = direction;
    const report = this.reports?.get(from)?.links.find((link) => link.to === to);
    const rate = this.rates.perSecond(`${from} ${to}`) ?? this.#ownRates.perSecond(`${from} ${to}`);
    // The status has other brokers' figures only roughly.
    const { transport, fallen_back, loss, bandwidth_bps, repair_share } = report ?? direction;
    const [a, b] = [from, to].sort(byName);
    return {
      a,
      b,
      state: other && SEVERITY[other.state] > SEVERITY[state] ? other.state : state,
      heldDown: held_down || Boolean(other?.heldDown),
      latency: larger(rtt_ms === null ? null : rtt_ms / 2, other?.latency ?? null),
      rate: larger(rate, other?.rate ?? null),
      load: larger(report?.load ?? null, other?.load ?? null),
      queued: Math.max(report?.queued_bytes ?? queued_bytes ?? 0, other?.queued ?? 0),
      tcp: transport === "tcp" || Boolean(other?.tcp),
      fallenBack: Boolean(fallen_back || other?.fallenBack),
      loss: larger(loss, other?.loss ?? null),
      bandwidth: smaller(bandwidth_bps, other?.bandwidth ?? null),
      repair: larger(repair_share, other?.repair ?? null),
    };
  }
}
