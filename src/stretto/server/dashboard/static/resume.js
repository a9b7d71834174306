// The dialog of run/resume.html.

import { call, catchUp, refuse } from "./app.js";

const dialog = document.getElementById("resume");

dialog?.addEventListener("click", ({ target }) => {
  if (target.closest("[data-close]")) dialog.close();
});

dialog?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { target: form, submitter: button } = event;
  if (button.ariaBusy) return;
  const changed = [...form.querySelectorAll("[data-was]")].filter((input) => input.value !== input.dataset.was);
  const budget = Object.fromEntries(changed.map(({ name, value }) => [name, value ? Number(value) : null]));
  button.ariaBusy = "true";
  refuse(button);
  try {
    await call("POST", form.dataset.resume, JSON.stringify({ budget, accept_changes: form.elements.accept.checked }));
    dialog.close();
    form.reset();
    await catchUp();
  } catch (error) {
    // The server words its advice for a terminal.
    const [cause, advice] = error.message.split(/ (?:Undo the change|Choose a new id)\b.*--accept-changes/);
    refuse(button, advice ? `${cause} To go on even so, choose Accept changes.` : error.message);
  } finally {
    button.ariaBusy = null;
  }
});
