// The side panels: the state with its override form, observations and the simulated world.

import { getBlob } from "./client.js";
import { sendCommand } from "./commands.js";
import { $, addSubmitListener, createButton, createElement, renderChildren, setText, setVisible } from "./dom.js";

const MAX_CHOICE_BUTTONS = 8;
const MAX_UNKNOWN_BUTTONS = 6;

export function renderPanels({ state, observations, mission }) {
  setVisible("state-card", state.length);
  renderChildren($("state"), state.map(({ key }) => key), (keys) => keys.map(() => createElement("div")));
  state.forEach((variable, index) => renderChildren($("state").children[index], variable, renderVariable));
  // A belief may be unknown until the call that sets it has ended.
  const isRunning = mission?.phase === "running";
  const unknownBeliefs = state.filter(({ value, sensed }) => value === null && !sensed && !isRunning);
  setVisible("unknown-card", unknownBeliefs.length);
  renderChildren($("unknown-beliefs"), unknownBeliefs.slice(0, MAX_UNKNOWN_BUTTONS), (variables) =>
    variables.map((variable) => createButton("small", `Correct ${variable.key}`, () => openOverrideForm(variable))),
  );
  setVisible("observations-card", observations.length);
  renderChildren($("observations"), observations, (texts) =>
    texts.map((text) => createElement("li", "", text)).reverse(),
  );
}

function renderVariable(variable) {
  const { key, value, units, sensed } = variable;
  const text = value === null ? "unknown" : `${value} ${units}`.trim();
  const reading = createElement(sensed ? "span" : "button", value === null ? "reading unknown" : "reading", text);
  if (!sensed) {
    reading.title = `Correct ${key}`;
    reading.onclick = () => openOverrideForm(variable);
  }
  const source = createElement("small", "", sensed ? "sensed" : "believed");
  return [createElement("dt", "", key, source), createElement("dd", "", reading)];
}

function openOverrideForm({ key, choices }) {
  const input = $("correction-value");
  const buttons = choices.length > MAX_CHOICE_BUTTONS ? [] : choices;
  setText("correction-key", key);
  $("choices").replaceChildren(...choices.map((choice) => new Option(choice)));
  $("choice-buttons").replaceChildren(...buttons.map((text) => createButton("chip", text, () => (input.value = text))));
  input.value = "";
  setVisible("correction", true);
  // Focusing the input would open a phone's keyboard over the buttons.
  ($("choice-buttons").firstChild ?? input).focus({ preventScroll: true });
  $("correction").scrollIntoView({ block: "nearest" });
}

export async function renderWorld() {
  const picture = await getBlob("world");
  setVisible("world-card", picture.size);
  URL.revokeObjectURL($("world").src);
  if (picture.size) $("world").src = URL.createObjectURL(picture);
}

$("cancel-correction").onclick = () => setVisible("correction", false);
addSubmitListener($("correction"), async () => {
  const correction = { key: $("correction-key").textContent, value: $("correction-value").value };
  setVisible("correction", !(await sendCommand("state", correction)));
});
