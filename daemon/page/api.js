// Asks the daemon. Paths are relative, so the page also works behind a proxy's prefix.

const TOKEN = "weir-token";

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function rememberToken(token) {
  sessionStorage.setItem(TOKEN, token);
}

// Parameters that are empty are left out.
export async function get(path, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  const token = sessionStorage.getItem(TOKEN);
  const reply = await fetch(`api/v1/${path}?${query}`, { headers: token ? { authorization: `Bearer ${token}` } : {} });
  if (reply.ok) return reply;
  const { error } = await reply.json().catch(() => ({ error: reply.statusText }));
  throw new ApiError(reply.status, error);
}

export const json = async (path, parameters) => (await get(path, parameters)).json();

// For a job's output. There is none if its plugin is off (404), or until it has had a good run (503).
export const optional = (path) =>
  json(path).catch((error) => ([404, 503].includes(error.status) ? null : Promise.reject(error)));

// Makes a function that fetches and then draws, where an answer is dropped if a later one was asked for meanwhile.
export function latest(fetchData, draw) {
  let asked = 0;
  return async () => {
    const turn = ++asked;
    const data = await fetchData();
    if (turn === asked) draw(data);
  };
}
