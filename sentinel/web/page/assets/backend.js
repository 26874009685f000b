// Where the views come from: the daemon's API, or the data inside a report.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The status that the daemon refused with, or 0 if it did not answer. */
export const statusOf = (error) => (error instanceof Refusal ? error.status : 0);

const PATIENCE_MS = 20000;

export class LiveBackend {
  report = null;
  #token = "";

  /** It is kept for this tab alone. A browser that forbids storage keeps it until a reload. */
  get token() {
    try {
      return this.#token || (sessionStorage.getItem("token") ?? "");
    } catch {
      return this.#token;
    }
  }

  set token(token) {
    this.#token = token;
    try {
      sessionStorage.setItem("token", token);
    } catch {
      // `#token` serves.
    }
  }

  async #ask(path, options = {}) {
    const headers = new Headers();
    if (/^[!-~]+$/.test(this.token)) headers.set("Authorization", `Bearer ${this.token}`);
    // The address is relative, so the page works below any path of a proxy.
    const response = await fetch(`api/v1/${path}`, { ...options, headers, signal: AbortSignal.timeout(PATIENCE_MS) });
    if (response.ok) return response.json();
    const answer = await response.json().catch(() => ({ error: `the answer was ${response.status}` }));
    throw new Refusal(response.status, answer.error);
  }

  /** Null for a source, an item or a fleet that is not known. */
  async get(path, query) {
    const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
    try {
      return await this.#ask(`${path}?${new URLSearchParams(given)}`);
    } catch (error) {
      if (["source", "item", "fleet"].includes(path) && [400, 404, 503].includes(statusOf(error))) return null;
      throw error;
    }
  }

  act(order) {
    return this.#ask("actions", { method: "POST", body: JSON.stringify(order) });
  }
}

/** 0 for the name itself, 1 if the search gives whole levels of it in any case, and else 2. The daemon does the same. */
export function looseness(name, search) {
  if (name === search.trim()) return 0;
  return `/${name.toLowerCase()}/`.includes(`/${search.trim().toLowerCase()}/`) ? 1 : 2;
}

function searched(views, key, search = "") {
  const words = search.toLowerCase().split(/\s+/);
  const found = views.filter((view) => words.every((word) => view[key].toLowerCase().includes(word)));
  return search.trim() ? found.sort((a, b) => looseness(a[key], search) - looseness(b[key], search)) : found;
}

export class ReportBackend {
  token = "";

  constructor(report) {
    this.report = report;
  }

  async get(path, query) {
    const { status, sources, items, groups, findings, health } = this.report;
    const matches = (view) =>
      ["source", "item", "fleet"].every((name) => query[name] === undefined || query[name] === view[name]);
    const page = (key, all) => ({ total: all.length, [key]: all.slice(query.offset ?? 0).slice(0, query.limit) });
    if (path === "status") return status;
    if (path === "health") return health;
    if (path === "findings")
      return { ...findings, findings: page(path, findings.findings).findings, held: findings.findings.length };
    if (path === "items") return page(path, searched(items, "item", query.q));
    if (path !== "sources") return this.report[`${path}s`].find(matches) ?? null;
    const members = new Set(groups.find((each) => each.fleet === query.fleet && each.group === query.group)?.sources);
    const wanted = (row) =>
      matches(row) &&
      (!query.state || query.state.includes(row.state)) &&
      (!query.checked || query.checked === String(row.checked)) &&
      (!query.group || members.has(row.source));
    return page(path, searched(sources.filter(wanted), "source", query.q));
  }
}
