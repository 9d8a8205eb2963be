// Sends commands to the agent, and reports those that fail.

import { HttpError, postJson, sendStop } from "./client.js";
import { setText, setVisible } from "./dom.js";

const requestsInFlight = new Set();

export function showError(text) {
  setText("error-text", text);
  setVisible("error-banner", true);
}

export const formatError = (error) =>
  error instanceof HttpError ? error.message : "No response: the command may not have arrived.";

// Returns the response if the agent accepted the command. It is never retried, and a duplicate in flight is dropped.
export async function sendCommand(path, body) {
  const key = JSON.stringify([path, body]);
  if (requestsInFlight.has(key)) return null;
  requestsInFlight.add(key);
  setVisible("error-banner", false);
  try {
    return await postJson(path, body);
  } catch (error) {
    showError(formatError(error));
    return null;
  } finally {
    requestsInFlight.delete(key);
  }
}

export async function stopAgent() {
  const wasLocked = document.body.dataset.connection === "locked";
  const isAuthorised = await sendStop((isOverdue) => setVisible("undelivered", isOverdue));
  if (!isAuthorised && !wasLocked) showError("The stop was refused: the token is invalid. Unlock, then stop again.");
}
