// The broker's JSON API: the shapes of its answers, and asking for them.

/**
 * @typedef {"up" | "suspect" | "down"} LinkState
 * @typedef {{name: string, site: string, reachable: boolean}} Member
 * @typedef {{transport: ?("datagram" | "tcp"), loss: ?number, bandwidth_bps: ?number,
 *   repair_share: ?number}} Figures
 * @typedef {Figures & {from: string, to: string, state: LinkState, rtt_ms: ?number,
 *   held_down: boolean, fallen_back?: boolean, bytes_sent?: number, queued_bytes?: number}} Direction
 * @typedef {{name: string, site: string, version: string, uptime_s: number, ready: boolean,
 *   brokers: Member[], links: Direction[], store: ?{error: ?string}}} Status
 * @typedef {{pattern: string, budget_ms: ?number, routing: string, delivery: string}} Policy
 * @typedef {{from: string, to: string, latency_ms: number, share_ms: ?number,
 *   state: LinkState}} Hop
 * @typedef {{role: string, brokers: string[], latency_ms: number, hops: Hop[]}} Path
 * @typedef {{from: string, to: string, pattern: ?string, reachable: boolean, budget_ms: ?number,
 *   budget_met: ?boolean, stripes: ?number, paths: Path[], reason: string}} Route
 * @typedef {{topic: ?string, query: ?string, origin: string, share: number, limited: boolean,
 *   work: Record<string, number>}} Flow
 * @typedef {{pattern: ?string, origin: ?string, budget_ms: ?number, count: number, missed: number,
 *   p50_ms: number, p99_ms: number, max_ms: number}} Latency
 * @typedef {{kind: string, subject: ?string, to: string, reason: string, age_s: number,
 *   old_path?: string[], new_path?: string[]}} Change
 * @typedef {Figures & {to: string, bytes_sent: number, queued_bytes: number, load: ?number,
 *   fallen_back: boolean}} LinkReport
 * @typedef {{name: string, state: string, away_s: ?number, rtt_ms: ?number, backlog_bytes: number,
 *   error: ?string}} Edge
 * @typedef {{serving: number, standby: number, away: number, list: Edge[]}} Edges
 * @typedef {{state: string, load: number, utilisation: number, hindrance: ?string, clients: number,
 *   published: number, delivered: number, links: LinkReport[], flows: Flow[], latency: Latency[],
 *   pattern: ?string, routes?: Route[], events: Change[], edges?: Edges}} Report
 * @typedef {{brokers: Record<string, Report>}} Survey
 * @typedef {{broker: string, backup: ?string, reason: string}} Part
 * @typedef {{name: string, sql: string, into: string, state: string, error?: ?string,
 *   brokers?: string[], parts?: Part[], protected?: boolean, lag_ms?: number,
 *   rows_in_per_s?: number, rows_out_per_s?: number, history_read_percent?: number,
 *   waiting_for?: string[], late?: number, unreadable?: number, future?: number,
 *   oversized?: number, lost?: number}} Query
 */

const PATIENCE_MS = 5000;
const PAUSE_AFTER_REFUSAL_MS = 10000;

export class Failure extends Error {
  /**
   * @param {number} status The HTTP status, or 0 if there was no answer.
   * @param {string} cause
   */
  constructor(status, cause) {
    super(cause);
    this.status = status;
    this.refused = status === 401 || status === 403;
  }
}

/** @param {unknown} error */
export function asFailure(error) {
  return error instanceof Failure ? error : new Failure(0, "the broker does not answer");
}

/**
 * @param {string} route
 * @param {Record<string, string>} parameters Empty ones are left out.
 * @param {AbortSignal} signal
 */
export async function request(route, parameters, signal) {
  const url = new URL(`api/${route}`, location.href);
  // fetch refuses a URL with a login in it. The browser remembers the login anyway.
  url.username = url.password = "";
  url.search = Object.entries(parameters)
    .filter(([, value]) => value !== "")
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}`)
    .join("&");
  const response = await fetch(url, { signal, cache: "no-store" });
  if (response.ok) return response;
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => null);
  throw new Failure(response.status, String(body?.error ?? `HTTP status ${response.status}`));
}

/**
 * @param {string} route
 * @param {Record<string, string>} parameters
 * @returns {Promise<any>}
 */
export async function get(route, parameters = {}) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), PATIENCE_MS);
  try {
    return await (await request(route, parameters, abort.signal)).json();
  } finally {
    clearTimeout(timer);
  }
}

/** @returns {Promise<void>} */
async function visible() {
  while (document.hidden) {
    await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
  }
}

/**
 * Asks for ever, one question at a time, and not while the tab is hidden.
 * @template T
 * @param {number} periodMs
 * @param {() => Promise<T>} ask
 * @param {(answer: T | Failure) => void} take
 */
export async function poll(periodMs, ask, take) {
  for (;;) {
    await visible();
    const started = performance.now();
    const answer = await ask().catch(asFailure);
    // In a task of its own, so that an answer that cannot be shown does not end the polling.
    queueMicrotask(() => take(answer));
    const period = answer instanceof Failure && answer.refused ? PAUSE_AFTER_REFUSAL_MS : periodMs;
    await new Promise((wake) => setTimeout(wake, started + period - performance.now()));
  }
}
