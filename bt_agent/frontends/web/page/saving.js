// The form that saves a run's plan to the library.

import { SLOW_REQUEST_TIMEOUT_MS, postJson } from "./client.js";
import { formatError } from "./commands.js";
import { $, addSubmitListener, createButton, createElement } from "./dom.js";

// Returns a button that expands into the form for the run `runId`.
export function createSaveControl(runId) {
  const button = createButton("small live", "Save to the library", () => {
    const form = createSaveForm(runId);
    button.replaceWith(form);
    form.elements.name.focus();
  });
  return createElement("div", "save", button);
}

function createSaveForm(runId) {
  const form = $("save-template").content.firstElementChild.cloneNode(true);
  const { name, description, replace, fields } = form.elements;
  const errorText = form.querySelector(".error");

  async function savePlan(overwrite) {
    const body = { run_id: runId, name: name.value, description: description.value, overwrite };
    fields.disabled = true;
    try {
      const saved = await (await postJson("library", body, SLOW_REQUEST_TIMEOUT_MS)).json();
      form.replaceWith(createElement("p", "outcome good", `Saved ${saved.name} as ${saved.file}`));
    } catch (error) {
      errorText.textContent = formatError(error);
      replace.hidden = error.status !== 409;
      fields.disabled = false;
    }
  }

  addSubmitListener(form, () => savePlan(false));
  replace.onclick = () => savePlan(true);
  // Replace applies only to the name that was reported as existing.
  name.oninput = () => ([replace.hidden, errorText.textContent] = [true, ""]);
  return form;
}
