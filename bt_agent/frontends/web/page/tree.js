// Renders a tree from its rows, which are in pre-order, each with its depth.

import { createElement, isTyping, renderChildren } from "./dom.js";

const STATUS_ICONS = { running: "", cancelling: "", succeeded: "✓", failed: "✕", cancelled: "■", idle: "" };
const LEAF_KINDS = new Set(["call", "check", "wait", "wait_until", "let"]);
const RUNNING_LEAF_SELECTOR = '[data-shape="leaf"][data-status="running"]:only-child';

export function renderTree(container, rows) {
  const previousLeaf = container.querySelector(RUNNING_LEAF_SELECTOR);
  renderChildren(container, rows.map((row) => row.depth), createNestedLists);
  container.style.setProperty("--depth", rows.reduce((depth, row) => Math.max(depth, row.depth), 1));
  container.querySelectorAll(".node").forEach((node, index) => {
    const row = rows[index];
    const hasError = row.findings.some((item) => item.severity === "error");
    node.dataset.status = hasError ? "failed" : row.status;
    node.dataset.shape = ["gap", "state"].includes(row.kind) ? row.kind : LEAF_KINDS.has(row.kind) ? "leaf" : "control";
    renderChildren(node, row, () => renderNode(row, node.dataset.status));
  });
  // Scroll to the running leaf, unless the user has scrolled away from the previous one, or from the tree.
  const runningLeaf = container.querySelector(RUNNING_LEAF_SELECTOR);
  if (runningLeaf !== previousLeaf && isInViewport(previousLeaf ?? container) && !isTyping()) {
    runningLeaf?.scrollIntoView({ block: "nearest" });
  }
}

function isInViewport(node) {
  const { top, bottom } = node.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

export function renderDiagnostic({ severity, code, message }) {
  return createElement("p", `finding ${severity}`, createElement("b", "", code), " ", message);
}

// Returns nested lists with one empty node per entry of `depths`.
function createNestedLists(depths) {
  const root = createElement("ul");
  const ancestors = [];
  for (const depth of depths) {
    while (ancestors.length && ancestors.at(-1).depth >= depth) ancestors.pop();
    const parent = ancestors.at(-1);
    const list = parent ? (parent.list ??= parent.item.appendChild(createElement("ul"))) : root;
    ancestors.push({ depth, item: list.appendChild(createElement("li", "", createElement("div", "node"))) });
  }
  return [root];
}

function renderNode(row, status) {
  const mark = createElement("span", "mark", STATUS_ICONS[status]);
  mark.role = "img";
  mark.ariaLabel = status;
  const [, name, rest] = row.label.match(row.kind === "state" ? /^([^:]*)(.*)$/s : /^([^\s(]*)(.*)$/s);
  const role = row.role && createElement("i", "", `${row.role} `);
  const label = createElement("p", "label", role, createElement("b", "", name), createElement("wbr"), rest);
  const why = row.why && createElement("p", "why", row.why);
  return [mark, createElement("div", "", label, why, renderFeedback(row), ...row.findings.map(renderDiagnostic))];
}

function renderFeedback({ progress, note }) {
  if (progress === null) return note && createElement("p", "note", note);
  const bar = createElement("progress");
  bar.value = progress;
  return createElement("p", "note", bar, `${Math.round(progress * 100)}%`, note && ` · ${note}`);
}
