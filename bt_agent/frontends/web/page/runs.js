// Past runs, one page at a time. A run expands inline, because a modal dialog would block the Stop button.

import { SLOW_REQUEST_TIMEOUT_MS, getJson } from "./client.js";
import { showError } from "./commands.js";
import { $, createElement, formatTime, renderList, setVisible } from "./dom.js";
import { getPhaseStyle, renderTimeline } from "./mission.js";
import { createSaveControl } from "./saving.js";
import { renderTree } from "./tree.js";

const PAGE_SIZE = 10;

// The `before` parameter of each page from the newest to the displayed one.
let cursors = [""];
let oldestRunId = "";

export async function renderRuns(pageCursors = cursors) {
  const initialCursors = cursors;
  const runs = await getJson(`runs?count=${PAGE_SIZE + 1}&before=${encodeURIComponent(pageCursors.at(-1))}`);
  if (cursors !== initialCursors) return;
  [cursors, oldestRunId] = [pageCursors, runs[PAGE_SIZE - 1]?.id];
  const finishedRuns = runs.slice(0, PAGE_SIZE).filter((run) => run.status !== "unfinished");
  renderList($("runs"), finishedRuns, renderPastRun);
  setVisible("no-runs", !finishedRuns.length);
  $("newer-runs").disabled = cursors.length === 1;
  $("older-runs").disabled = runs.length <= PAGE_SIZE;
  setVisible("runs-pager", cursors.length > 1 || runs.length > PAGE_SIZE);
}

function renderPastRun(run) {
  const [phase, severityClass] = run.unconfirmed ? ["Unconfirmed", "danger"] : getPhaseStyle(run.status);
  const isEndUnknown = run.unconfirmed || run.status === "interrupted";
  const warning = isEndUnknown && createElement("small", "error", "The robot may have kept moving.");
  const origin = createElement("small", "", [formatTime(run.time * 1000), run.who].filter(Boolean).join(" · "));
  const title = createElement("span", "", run.goal ?? "A tree", origin, warning);
  const runHistory = createElement("div", "run-history");
  const summary = createElement("summary", "", title, createElement("span", `badge ${severityClass}`, phase));
  const details = createElement("details", "", summary, runHistory);
  details.ontoggle = async () => {
    if (!details.open) return;
    runHistory.replaceChildren(createElement("p", "quiet", "Loading…"));
    try {
      const history = await getJson(`runs/${encodeURIComponent(run.id)}`, SLOW_REQUEST_TIMEOUT_MS);
      runHistory.replaceChildren(...renderHistory(run, history, severityClass));
    } catch (error) {
      runHistory.replaceChildren(createElement("p", "error", error.message));
    }
  };
  return details;
}

function renderHistory(run, { message, trees, lines, totals, is_resumed }, severityClass) {
  const firstTitle = is_resumed ? "Remainder after a suspension" : "Plan";
  const canSave = run.status === "succeeded" && trees.length === 1 && !is_resumed;
  return [
    createElement("p", `outcome ${severityClass}`, message),
    ...trees.map((tree, index) => renderRecordedTree(tree, index ? `Replan ${index}` : firstTitle)),
    ...(canSave ? [createSaveControl(run.id)] : []),
    createElement("ol", "lines", ...renderTimeline(lines)),
    createElement("p", "quiet", totals),
  ];
}

function renderRecordedTree({ rows, has_statuses }, title) {
  const container = createElement("div", "tree");
  renderTree(container, rows);
  const heading = createElement("h3", "", has_statuses ? title : `${title}, without results`);
  return createElement("div", "", heading, container);
}

const showPage = (pageCursors) => renderRuns(pageCursors).catch((error) => showError(error.message));
$("newer-runs").onclick = () => showPage(cursors.slice(0, -1));
$("older-runs").onclick = () => showPage([...cursors, oldestRunId]);
