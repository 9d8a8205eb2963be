// DOM helpers. Text is only ever inserted as text nodes.

export const $ = (id) => document.getElementById(id);

export function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

// Skips unchanged text, so that a selection survives and a screen reader does not announce it again.
export function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

export function createButton(className, text, onClick) {
  return Object.assign(createElement("button", className, text), { type: "button", onclick: onClick });
}

export function addSubmitListener(form, listener) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    listener();
  });
}

// Whether a text is being entered, which a mission from the queue must not interrupt by taking the focus or scrolling.
export const isTyping = () => document.activeElement.type === "text" && document.activeElement.value !== "";

export const formatTime = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function setVisible(id, isVisible) {
  $(id).hidden = !isVisible;
}

const renderedKeys = new WeakMap();

// Replaces the children of `parent` with `render(data)`, unless it already displays `data`.
export function renderChildren(parent, data, render) {
  const key = JSON.stringify(data);
  if (renderedKeys.get(parent) === key) return;
  renderedKeys.set(parent, key);
  parent.replaceChildren(...render(data).filter(Boolean));
}

// Gives `parent` one child per item. An unchanged item keeps its element, and so its focus and its open forms.
export function renderList(parent, items, render) {
  const keys = items.map((item) => JSON.stringify(item));
  for (const child of [...parent.children]) if (!keys.includes(renderedKeys.get(child))) child.remove();
  keys.forEach((key, index) => {
    const child = [...parent.children].find((element) => renderedKeys.get(element) === key) ?? render(items[index]);
    renderedKeys.set(child, key);
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}
