// The HTTP client. A browser allows six connections to a server across all its tabs, so the page polls and keeps
// none open: a stop request never queues for a connection.

const REQUEST_TIMEOUT_MS = 2000;
// For a request that validates or replays a tree.
export const SLOW_REQUEST_TIMEOUT_MS = 15_000;
const RETRY_INTERVAL_MS = 200;

export class HttpError extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const getToken = () => localStorage.getItem("token") ?? "";
export const setToken = (value) => localStorage.setItem("token", value.replace(/[^!-~]/g, ""));

// Stores the token in the URL fragment, and removes it from the address bar.
export function consumeUrlToken() {
  if (!location.hash.startsWith("#token=")) return;
  setToken(location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname);
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function sendRequest(path, { timeoutMs = REQUEST_TIMEOUT_MS, ...options } = {}, token = getToken()) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`api/${path}`, { headers, signal: AbortSignal.timeout(timeoutMs), ...options });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new HttpError(response.status, body.detail ?? `api/${path} returned HTTP status ${response.status}.`);
}

export const getJson = async (path, timeoutMs) => (await sendRequest(path, { timeoutMs })).json();
export const getBlob = async (path) => (await sendRequest(path)).blob();
export const postJson = (path, body, timeoutMs) =>
  sendRequest(path, { method: "POST", body: JSON.stringify(body), timeoutMs });

let undeliveredCount = 0;

// Sends a stop, and retries until the server responds. `onOverdue` receives whether the response is overdue.
// Returns false if the server rejects the token. Retries keep that token, so a later unlock cannot authorise them.
export async function sendStop(onOverdue) {
  const overdueTimer = setTimeout(() => onOverdue(undeliveredCount > 0), 2 * RETRY_INTERVAL_MS);
  const [stopNumber, token] = [++undeliveredCount, getToken()];
  let isAuthorised = true;
  do {
    try {
      await sendRequest("stop", { method: "POST", priority: "high", keepalive: true }, token);
      undeliveredCount = 0;
    } catch (error) {
      isAuthorised = error.status !== 401;
      if (!isAuthorised && undeliveredCount === stopNumber) undeliveredCount = 0;
    }
    onOverdue(undeliveredCount > 0);
    if (undeliveredCount === stopNumber) await sleep(RETRY_INTERVAL_MS);
  } while (undeliveredCount === stopNumber);
  clearTimeout(overdueTimer);
  return isAuthorised;
}
