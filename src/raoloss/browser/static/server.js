// Requests. Addresses are relative, so each carries the token that is in the page's own.

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function ask(path, options) {
  const response = await fetch(path, options);
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  throw new Refused(response.status, error ?? `The server failed (${response.status}). Its terminal has the cause.`);
}

export const get = (path, patience) => ask(path, { signal: patience && AbortSignal.timeout(patience) });

export const post = (path, body = {}) =>
  ask(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

export const about = await get("about");
