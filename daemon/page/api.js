// Asks the daemon. Paths are relative, so the page also works behind a proxy's prefix.

const TOKEN = "weir-token";

/** A reply that is not a success. Any other error means that no reply came. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

export function rememberToken(token) {
  sessionStorage.setItem(TOKEN, token.trim());
}

/** Whether a header can carry the token. One in curly quotes would make every request fail before it is sent. */
export const canSendToken = () => /^[ -~]*$/.test(sessionStorage.getItem(TOKEN) ?? "");

/**
 * @param {string} path What follows `api/v1/`.
 * @param {RequestInit} options
 */
export async function request(path, options = {}) {
  const headers = hasToken() && canSendToken() ? { authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {};
  const reply = await fetch(`api/v1/${path}`, { ...options, headers });
  if (reply.ok) return reply;
  const { error } = await reply.json().catch(() => ({}));
  throw new ApiError(reply.status, error ?? `the reply was ${reply.status} ${reply.statusText}`);
}

/** Saves a reply as a file. A plain link could not send the token. */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await request(path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
