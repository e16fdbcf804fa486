// Requests. Addresses are relative, so each carries the token that is in the page's own.

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const GATEWAY_FAILURES = [502, 503, 504]; // a proxy's way of saying that the server is gone

async function ask(path, options) {
  const response = await fetch(path, options);
  if (response.ok) return response.json();
  if (GATEWAY_FAILURES.includes(response.status)) throw new Error("The connection is lost.");
  const { error } = await response.json().catch(() => ({}));
  throw new Refused(response.status, error ?? `The server failed (${response.status}). Its terminal has the cause.`);
}

export const get = (path, patience) => ask(path, { signal: patience && AbortSignal.timeout(patience) });

export const post = (path, body = {}, options = {}) =>
  ask(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), ...options });

/** The label that was typed, as the data spells it. It fails with the reason if the data could not hold it. */
export const readLabel = async (text) => (await get(`label?${new URLSearchParams({ text })}`)).label;

/** Browsers keep `crypto.randomUUID` from pages on plain HTTP. */
export const newName = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const about = await get("about");
