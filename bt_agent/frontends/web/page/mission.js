// Renders the current mission: its plan, its progress and the pending prompt.

import { renderSources } from "./answer.js";
import { $, createElement, isTyping, renderChildren, setText, setVisible } from "./dom.js";
import { createSaveControl } from "./saving.js";
import { renderDiagnostic, renderTree } from "./tree.js";

// Approve is disabled this long after a plan appears, so that a tap meant for the previous plan cannot approve it.
const APPROVAL_DELAY_MS = 700;
const PLANNING_MESSAGE =
  "The model is at work. The first goal takes longest, since the model may have to be fetched and loaded.";
const PHASE_STYLES = {
  planning: ["Planning", "busy"],
  waiting: ["Waiting for you", "warning"],
  running: ["Running", "busy"],
  succeeded: ["Succeeded", "good"],
  queued: ["Queued", ""],
  scheduled: ["Scheduled", ""],
  suspended: ["Suspended", "warning"],
  held: ["Held", "warning"],
  answered: ["Answered", "answered"],
  failed: ["Failed", "danger"],
  rejected: ["Rejected", "danger"],
  refused: ["Refused", "warning"],
  needs_more_info: ["Needs more information", "warning"],
  stopped: ["Stopped", "warning"],
  interrupted: ["Interrupted", "danger"],
};

// The prompt on screen, which is the only one that a reply may address.
export const displayedPrompt = { id: null, displayTime: 0 };
let expandedMissionId = null;

export const getPhaseStyle = (phase) => PHASE_STYLES[phase] ?? [phase, ""];

export function renderTimeline(lines) {
  return lines.map(({ seconds, kind, text }) =>
    createElement(
      "li",
      "",
      createElement("time", "", `${seconds.toFixed(1)} s`),
      createElement("b", "", kind),
      createElement("span", "", text),
    ),
  );
}

export function renderMission(status) {
  const { mission } = status;
  setVisible("welcome", !mission);
  setVisible("mission", mission);
  setVisible("activity", mission?.activity_count);
  if (!mission) return;
  const [phase, severityClass] = getPhaseBadge(status);
  setText("title", mission.goal ?? "A tree");
  setText("phase", phase);
  $("phase").className = `badge ${severityClass}`;
  setText("origin", `Asked by ${mission.who}${mission.queue_id ? ` · mission ${mission.queue_id}` : ""}`);
  setVisible("replan", mission.replan_cause);
  setText("replan-cause", mission.replan_cause);
  setText("message", mission.phase === "planning" && mission.goal ? PLANNING_MESSAGE : mission.message);
  $("message").className = mission.over ? `outcome ${severityClass}` : "";
  setText("inputs", mission.inputs && `Inputs: ${mission.inputs}`);
  setText("bounds", mission.bounds && `Valid on every path. Worst case: ${mission.bounds}.`);
  renderTree($("tree"), mission.rows);
  renderChildren($("findings"), mission.findings, (findings) => findings.map(renderDiagnostic));
  renderErrorToggle(mission);
  setVisible("remembered", mission.remembered);
  setVisible("ignored", mission.ignored.length);
  setText("ignored-parts", mission.ignored.map((part) => `“${part}”`).join(", "));
  renderSources($("sources"), mission.sources);
  renderChildren($("save"), mission.savable_run_id, (runId) => [runId && createSaveControl(runId)]);
  renderPrompt(mission, status);
}

// A goal's `message` has the operator's wording. The validator's errors address a tree's author, so they start hidden.
function renderErrorToggle({ id, goal }) {
  const isCollapsed = goal !== null && expandedMissionId !== id;
  $("mission").classList.toggle("errors-collapsed", isCollapsed);
  setVisible("show-errors", isCollapsed && $("mission").querySelector(".finding.error"));
  $("show-errors").onclick = () => (expandedMissionId = id);
}

function getPhaseBadge({ mission, stopped, paused, warning }) {
  if (mission.unconfirmed && warning) return ["May still be moving", "danger"];
  if (!mission.over && stopped) return ["Stopping", "warning"];
  return mission.phase === "running" && paused ? ["Paused", "warning"] : getPhaseStyle(mission.phase);
}

function renderPrompt({ waiting, replan_cause }, status) {
  setVisible("approval", waiting?.kind === "approval");
  setVisible("hint", waiting?.kind === "approval" && !waiting.waypoint);
  setVisible("schedule", waiting?.schedule);
  setText("schedule-text", waiting?.schedule ?? "");
  setVisible("question", waiting?.kind === "question");
  const promptId = waiting?.id ?? null;
  if (promptId !== displayedPrompt.id) {
    [displayedPrompt.id, displayedPrompt.displayTime] = [promptId, performance.now()];
    $("answer").value = "";
    // Approve is below the plan, so the operator scrolls past every step to reach it. The outcome is above the plan.
    if (waiting?.kind === "question" && !isTyping()) $("answer").focus();
    else scrollToMissionTop();
  }
  $("approve").disabled = performance.now() - displayedPrompt.displayTime < APPROVAL_DELAY_MS;
  setText("approval-text", waiting ? formatApproval(waiting, replan_cause, status) : "");
  setText("fingerprint", waiting?.waypoint ? "The robot will not move." : `Plan ${waiting?.fingerprint?.slice(0, 8)}`);
  setText("question-text", waiting?.text ?? "");
}

function formatApproval({ schedule, waypoint }, isReplan, { address, needs_approval }) {
  if (waypoint) return `Save the waypoint ${waypoint}?`;
  const simulator = needs_approval ? "with the real Python skills" : "in the simulator";
  const question = `Run this ${isReplan ? "replan" : "plan"} ${address ? "on the real robot" : simulator}`;
  return schedule ? `${question} on this schedule, without asking again? ${schedule}.` : `${question}?`;
}

function scrollToMissionTop() {
  const getTop = (id) => $(id).getBoundingClientRect().top;
  if (getTop("mission") < getTop("scroller")) $("mission").scrollIntoView();
}
