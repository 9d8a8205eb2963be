// The answer to this page's latest question, with its sources.

import { getJson } from "./client.js";
import { sendCommand } from "./commands.js";
import { $, createElement, renderChildren, setText, setVisible } from "./dom.js";

let pendingId = null;

export async function askQuestion(question) {
  const answer = await (await sendCommand("ask", { question }))?.json();
  if (answer?.id) {
    setText("asked", question);
    setVisible("answer-card", true);
    renderAnswer(answer);
  }
  return answer;
}

export async function refreshAnswer() {
  const id = pendingId;
  if (!id) return;
  const answer = await getJson(`answers/${id}`).catch((error) => {
    if (error.status !== 404) throw error;
    return { status: "failed", spoken_response: "The server no longer has this question. Ask again.", sources: [] };
  });
  if (id === pendingId) renderAnswer(answer);
}

function renderAnswer({ id, status, spoken_response, sources }) {
  pendingId = status === "pending" ? id : null;
  setText("answer-text", pendingId ? "Looking it up…" : spoken_response);
  $("answer-text").className = `outcome ${{ pending: "busy", answered: "answered" }[status] ?? "danger"}`;
  renderSources($("answer-sources"), sources);
}

export function renderSources(container, sources) {
  renderChildren(container, sources, () => [
    sources.length && createElement("span", "quiet", sources.length > 1 ? "Sources" : "Source"),
    ...sources.map((source) => createElement("span", "source", source)),
  ]);
}

$("close-answer").onclick = () => {
  pendingId = null;
  setVisible("answer-card", false);
};
