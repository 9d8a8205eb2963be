// The entry point: registers the event handlers and polls the agent's status.

import { renderActivity } from "./activity.js";
import { refreshAnswer } from "./answer.js";
import { consumeUrlToken, getJson, getToken, setToken, sleep } from "./client.js";
import { sendCommand, stopAgent } from "./commands.js";
import { $, addSubmitListener, setText, setVisible } from "./dom.js";
import { renderExamples, renderGoalForm } from "./goal-form.js";
import { refreshMap } from "./map.js";
import { displayedPrompt, renderMission } from "./mission.js";
import { renderPanels, renderWorld } from "./panels.js";
import { refreshQueue } from "./queue.js";
import { renderRuns } from "./runs.js";

const BUSY_POLL_INTERVAL_MS = 100;
const IDLE_POLL_INTERVAL_MS = 250;
const PANEL_POLL_INTERVAL_MS = 500;
const CONNECTION_LABELS = { live: "Connected", lost: "Connection lost", locked: "Locked" };

let lastStatusTime = Date.now();
let status = null;
let repliedId = null;
const loadedKeys = new Map();
const reloadsInFlight = new Set();

async function pollStatus() {
  for (;;) {
    const requestTime = Date.now();
    try {
      status = await getJson("status");
      lastStatusTime = Date.now();
      renderStatus();
      setConnectionState("live");
    } catch (error) {
      if (error.status === 401) setConnectionState("locked");
      else if (error.status !== 429 || Date.now() - lastStatusTime > 2000) setConnectionState("lost");
    }
    // A large tree is slow to serialise, so back off to leave CPU time for the control loop.
    const backoffMs = Math.min(3 * (Date.now() - requestTime), 1000);
    await sleep(Math.max(backoffMs, status?.mission?.over === false ? BUSY_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS));
  }
}

function setConnectionState(connection) {
  document.body.dataset.connection = connection;
  setText("connection", CONNECTION_LABELS[connection]);
  setText("age", `${Math.round((Date.now() - lastStatusTime) / 1000)} s`);
  setVisible("lost", connection === "lost");
  setVisible("login", connection === "locked");
  setVisible("wrong-token", getToken());
  setVisible("console", connection !== "locked" && status);
  for (const control of document.querySelectorAll(".live")) control.disabled = connection !== "live";
  if (status) renderGoalForm(status);
  if (connection !== "live") {
    $("approve").disabled = true;
    loadedKeys.clear();
  }
  document.title = [getTitlePrefix(connection), status?.robot, "bt_agent"].filter(Boolean).join(" · ");
}

function getTitlePrefix(connection) {
  if (connection !== "live") return CONNECTION_LABELS[connection];
  return status.warning ? "May still be moving" : status.mission?.waiting && "Waiting for you";
}

function renderStatus() {
  const { mission, address, stopped, paused, warning } = status;
  setVisible("console", true);
  setText("robot", status.robot);
  setText("backend", address ? `Real robot · ${address}` : "Simulator");
  $("backend").className = address ? "badge warning" : "badge";
  setVisible("backend", true);
  setVisible("unconfirmed", warning);
  setText("unconfirmed-text", warning);
  setVisible("stopped", stopped);
  setText("stop-state", warning || mission?.over === false ? "Stop requested." : "Stopped.");
  setText("stop-reason", `No work is taken until you reset. Cause: ${stopped}`);
  setVisible("reload-error", status.reload_error);
  setText("reload-error-text", status.reload_error);
  setVisible("paused", paused && !stopped);
  setVisible("pause", !paused && !stopped);
  renderMission(status);
  renderPanels(status);
  reloadOnChange(renderExamples, "once");
  if (mission) reloadOnChange(renderActivity, `${mission.id} ${mission.activity_count}`, mission);
  reloadOnChange(renderRuns, `${mission?.id} ${mission?.over}`);
  reloadOnChange(renderWorld, `${mission?.id} ${mission?.lines.findLast((line) => line.kind === "result")?.number}`);
  const period = Math.floor(Date.now() / PANEL_POLL_INTERVAL_MS);
  for (const refresh of [refreshQueue, refreshMap, refreshAnswer]) reloadOnChange(refresh, period);
}

// Calls `render(data)` when `key` has changed, unless its previous call is still in flight.
function reloadOnChange(render, key, data) {
  if (loadedKeys.get(render) === key || reloadsInFlight.has(render)) return;
  loadedKeys.set(render, key);
  reloadsInFlight.add(render);
  render(data)
    .catch(() => loadedKeys.delete(render))
    .finally(() => reloadsInFlight.delete(render));
}

// The prompt stays on screen until the next status arrives, and must not be answered again meanwhile.
async function sendReply(answer) {
  const { id } = displayedPrompt;
  if (id !== repliedId && (await sendCommand("reply", { id, reply: answer }))) repliedId = id;
}

// The first click of a double click can move another control under the pointer, so the second is discarded.
function discardRepeatedClick(event) {
  if (event.detail < 2 || !event.target.closest("main button")) return;
  event.preventDefault();
  event.stopPropagation();
}

document.addEventListener("click", discardRepeatedClick, { capture: true });

// Stop on pointerdown, before the release. A click with `detail` 0 comes from a keyboard or a screen reader.
$("stop").addEventListener("pointerdown", stopAgent);
$("stop").addEventListener("click", (event) => event.detail === 0 && stopAgent());
document.addEventListener("keydown", (event) => event.key === "Escape" && !event.repeat && stopAgent());

for (const action of ["pause", "resume", "reset"]) $(action).onclick = () => sendCommand(action);
$("approve").onclick = () => sendReply(true);
$("reject").onclick = $("skip").onclick = () => sendReply(false);
$("dismiss").onclick = () => setVisible("error-banner", false);
$("lock").onclick = () => setToken("");
addSubmitListener($("question"), () => sendReply($("answer").value));
addSubmitListener($("login"), () => {
  setToken($("token").value);
  $("token").value = "";
});
window.addEventListener("hashchange", () => consumeUrlToken());

consumeUrlToken();
pollStatus();
