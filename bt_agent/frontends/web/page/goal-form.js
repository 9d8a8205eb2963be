// The form whose text is run now, queued or asked, according to its mode.

import { askQuestion } from "./answer.js";
import { getJson } from "./client.js";
import { sendCommand, stopAgent } from "./commands.js";
import { $, addSubmitListener, createButton, renderChildren, setText, setVisible } from "./dom.js";
import { queueGoal } from "./queue.js";

const MODES = {
  run: { label: "Goal", placeholder: "What should the robot do?", submit: runGoal },
  queue: { label: "Goal", placeholder: "A goal for later", action: "Add", submit: queueGoal },
  ask: { label: "Question", placeholder: "Why did the last run fail?", action: "Ask", submit: askQuestion },
};

const getMode = () => $("goal-form").elements.mode.value;
let lastStatus = null;

function runGoal(goal) {
  return sendCommand("goal", { goal, review: $("review").checked });
}

export function renderGoalForm(status) {
  lastStatus = status;
  const mode = getMode();
  const { label, placeholder, action } = MODES[mode];
  const isBusy = status.mission?.over === false;
  Object.assign($("goal"), { ariaLabel: label, placeholder });
  setText("send", action ?? (status.needs_approval || $("review").checked ? "Plan" : "Run"));
  const isConnected = document.body.dataset.connection === "live";
  $("send").disabled = !isConnected || (mode === "run" && (isBusy || Boolean(status.stopped)));
  setVisible("examples", mode === "run" && !isBusy);
  setVisible("review-choice", mode !== "ask" && !status.needs_approval);
  setVisible("queue-options", mode === "queue");
  // A disabled field is exempt from validation.
  $("queue-options").disabled = mode !== "queue";
  for (const id of ["start-at", "cron"]) {
    $(id).disabled = $("timing").value !== id;
    setVisible(`${id}-field`, !$(id).disabled);
  }
}

export async function renderExamples() {
  renderChildren($("examples"), await getJson("examples"), (goals) => goals.slice(0, 2).map(renderExample));
}

function renderExample(goal) {
  return createButton("chip", goal, () => {
    $("goal").value = goal;
    $("goal").focus();
  });
}

$("goal-form").addEventListener("change", () => renderGoalForm(lastStatus));
addSubmitListener($("goal-form"), async () => {
  if (await MODES[getMode()].submit($("goal").value)) $("goal").value = "";
  renderGoalForm(lastStatus);
});
// The Plan button is disabled while the agent is busy, which is when a typed "stop" matters. Enter therefore submits
// any text, and the agent recognises the other stop phrases.
$("goal").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  if (!$("goal").value) return;
  if (!/^\W*stop\W*$/i.test($("goal").value)) return $("goal-form").requestSubmit();
  $("goal").value = "";
  stopAgent();
});
