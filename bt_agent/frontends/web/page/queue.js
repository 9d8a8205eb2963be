// The mission queue. Only the displayed page is fetched, so its length costs the browser nothing.

import { getJson } from "./client.js";
import { sendCommand } from "./commands.js";
import { $, createButton, createElement, formatTime, renderList, setText, setVisible } from "./dom.js";
import { getPhaseStyle } from "./mission.js";

const PAGE_SIZE = 6;
const CONFIRMATION_TIMEOUT_MS = 5000;

let offset = 0;
let firstHeldIndex = 0;

export async function queueGoal(goal) {
  const timing = $("timing").value;
  const response = await sendCommand("queue", {
    goal,
    priority: $("priority").valueAsNumber,
    start_at: timing === "start-at" ? new Date($("start-at").value).toISOString() : null,
    cron: timing === "cron" ? $("cron").value : null,
    review: $("review").checked,
  });
  if (!response) return false;
  const { id, schedule } = await response.json();
  setText("added", id ? `Added as mission ${id}. ${schedule}` : "");
  // The next goal must not inherit this one's urgency or schedule.
  [$("priority").value, $("timing").value] = [0, "next"];
  return true;
}

export async function refreshQueue() {
  const requestedOffset = offset;
  const { missions, total_count, held_count } = await getJson(`queue?limit=${PAGE_SIZE}&offset=${offset}`);
  if (offset !== requestedOffset) return;
  if (offset && offset >= total_count) return showPage(total_count - PAGE_SIZE);
  firstHeldIndex = total_count - held_count;
  const endIndex = offset + missions.length;
  const isPaged = missions.length < total_count;
  const range = isPaged ? `${(offset + 1).toLocaleString()}–${endIndex.toLocaleString()} of ` : "";
  setText("queue-count", total_count ? range + total_count.toLocaleString() : "Empty");
  renderList($("queue"), missions, renderQueuedMission);
  setVisible("queue-pager", isPaged);
  $("first-missions").disabled = $("previous-missions").disabled = offset === 0;
  $("next-missions").disabled = endIndex >= total_count;
  setText("show-held", `${held_count.toLocaleString()} held for you: show`);
  setVisible("show-held", held_count && firstHeldIndex >= endIndex);
}

function renderQueuedMission({ id, title, priority, status, start_at, cron, schedule, who, reason }) {
  const [label, severityClass] = getPhaseStyle(status);
  const startTime = status === "scheduled" && `${cron ? "next" : "starts"} ${formatTime(start_at)}`;
  const details = [priority && `priority ${priority}`, cron && schedule, startTime].filter(Boolean).join(" · ");
  const badge = createElement("span", `badge ${severityClass}`, label);
  const summary = createElement(
    "div",
    "",
    Object.assign(createElement("p", "mission-goal", title), { title: `Mission ${id}, from ${who}` }),
    createElement("p", "quiet", badge, details),
  );
  const release = status === "held" && createConfirmedButton("Release", `queue/${id}/release`);
  const actions = createElement("div", "actions", release, createConfirmedButton("Cancel", `queue/${id}/cancel`));
  const reasonText = createElement("p", `reason ${status === "held" ? "warning" : "quiet"}`, reason);
  return createElement("li", status, summary, actions, reasonText);
}

// Rows move as missions end, so a tap may hit the wrong one. The command therefore needs a second tap on that row.
function createConfirmedButton(text, path) {
  const button = createButton("small live", text, () => {
    if (button.classList.contains("danger")) return sendCommand(path);
    setConfirming(true);
    setTimeout(() => setConfirming(false), CONFIRMATION_TIMEOUT_MS);
  });
  function setConfirming(isConfirming) {
    button.classList.toggle("danger", isConfirming);
    button.textContent = isConfirming ? "Confirm" : text;
  }
  return button;
}

function showPage(index) {
  offset = Math.max(index, 0);
  return refreshQueue().catch(() => {}); // The next poll retries.
}

$("first-missions").onclick = () => showPage(0);
$("previous-missions").onclick = () => showPage(offset - PAGE_SIZE);
$("next-missions").onclick = () => showPage(offset + PAGE_SIZE);
$("show-held").onclick = () => showPage(firstHeldIndex);
$("goal-form").addEventListener("input", () => setText("added", ""));
