// Accept and Reject on a report's findings.

import { call, refresh, refuse } from "./app.js";

const formOf = (target) => target.closest?.("form[data-finding]");

async function save(form, chosen) {
  const { note } = form.elements;
  const answer = chosen ?? form.querySelector('[aria-pressed="true"]')?.value;
  if (!answer) return;
  try {
    await call("PUT", form.dataset.finding, JSON.stringify({ answer, note: note.value.trim() || null }));
  } catch (error) {
    return refuse(note, `Not saved. ${error.message}`);
  }
  refuse(note);
  for (const button of form.querySelectorAll("button")) button.ariaPressed = button.value === answer;
  refresh();
}

// One after another, as leaving a note for a button saves twice, and the later must stand.
let saving = Promise.resolve();
const queue = (form, chosen) => (saving = saving.then(() => save(form, chosen)));

addEventListener("submit", (event) => {
  if (!formOf(event.target)) return;
  event.preventDefault();
  queue(event.target, event.submitter?.value);
});

addEventListener("change", ({ target }) => {
  if (formOf(target)) queue(target.form);
});

addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  if (!formOf(event.target) || !event.target.matches("textarea")) return;
  event.preventDefault();
  queue(event.target.form);
});
