// Requests to the daemon, with the API key once the person has given one.

const KEY = "coterie-api-key";
const PATIENCE_MS = 30_000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status; // 0 when the daemon did not answer
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;

// A header holds bytes, one to a character, so the key is kept as its UTF-8.
export function keepKey(key) {
  sessionStorage.setItem(KEY, String.fromCharCode(...new TextEncoder().encode(key)));
}

// Paths are relative, so that the page also works under a proxy's prefix.
export async function ask(path) {
  const headers = hasKey() ? { "X-API-Key": sessionStorage.getItem(KEY) } : {};
  const options = { headers, cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) };
  const reply = await fetch(`api/${path}`, options).catch(() => {
    throw new Refusal(0, "The daemon is not answering.");
  });
  if (reply.ok) return reply.json();
  const body = await reply.json().catch(() => ({}));
  throw new Refusal(reply.status, body.error ?? `The daemon answered with status ${reply.status}.`);
}
