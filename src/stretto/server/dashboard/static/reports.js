// Accept, Reject and a note on a report's findings. Each is saved by itself, and only over what
// the reader has seen, so that nobody's change is lost to another's.

import { CONFLICT, call, inTurn, refuse } from "./app.js";
import { request } from "./session.js";

const BOTH_KEPT = "Someone else changed the note meanwhile, so both notes were kept.";

/** For each form with unsaved typing, the note that the typing began from. */
const drafts = new WeakMap();
/** For each form, the reader's last answer while it is still on its way. */
const chosen = new WeakMap();

const formOf = (target) => target.closest?.("form[data-finding]");
const seenIn = (form) => JSON.parse(form.dataset.seen);

async function change(form, part, value, seen) {
  const body = JSON.stringify({ [part]: value, seen: { [part]: seen } });
  // Kept alive, since a note is saved as the reader leaves it, perhaps for another page.
  const saved = await call("PATCH", form.dataset.finding, body, { keepalive: true });
  form.dataset.seen = JSON.stringify({ answer: saved.feedback?.answer ?? null, note: saved.note });
  for (const button of form.querySelectorAll("[aria-pressed]")) {
    button.ariaPressed = button.value === saved.feedback?.answer;
  }
  return saved;
}

async function storedNote(form) {
  const [, list, id] = form.dataset.finding.match(/(.*)\/(.*)/);
  const { findings } = await (await request(list)).json();
  return findings.find((finding) => finding.id === decodeURIComponent(id)).note;
}

async function saveNote(form) {
  if (!drafts.has(form)) return;
  const { note } = form.elements;
  const [base, typed] = [drafts.get(form), note.value];
  let saved;
  try {
    saved = await change(form, "note", typed.trim() || null, base);
    refuse(note);
  } catch (error) {
    if (error.status !== CONFLICT) throw error;
    const theirs = await storedNote(form);
    const added = (base && typed.startsWith(base) ? typed.slice(base.length) : typed).trim();
    saved = await change(form, "note", [theirs, added].filter(Boolean).join("\n") || null, theirs);
    refuse(note, BOTH_KEPT);
    if (note.value !== typed) return; // Its old base makes the next save keep both again.
  }
  if (note.value !== typed) return drafts.set(form, saved.note);
  drafts.delete(form);
  note.defaultValue = saved.note ?? "";
  form.reset(); // From here on it follows the store again.
}

async function saveAnswer(form, answer, seen) {
  try {
    await change(form, "answer", answer, seen);
  } catch (error) {
    if (error.status === CONFLICT) error.message += " Choose again to replace theirs.";
    throw error;
  }
  if (!answer) form.querySelector("button").focus(); // The button that had it is gone.
}

// In turn, as leaving a note for a button saves twice.
function queue(form, save) {
  inTurn(() => save(form).catch((error) => refuse(form.elements.note, `Not saved. ${error.message}`)));
}

addEventListener("submit", (event) => {
  const form = formOf(event.target);
  if (!form) return;
  event.preventDefault();
  const answer = event.submitter.value || null;
  const [before, earlier] = [seenIn(form).answer, chosen.get(form)];
  chosen.set(form, { answer });
  if (!drafts.has(form)) refuse(form.elements.note);
  queue(form, async () => {
    try {
      await saveAnswer(form, answer, earlier ? earlier.answer : before);
    } finally {
      if (chosen.get(form)?.answer === answer) chosen.delete(form);
    }
  });
});

addEventListener("input", ({ target }) => {
  const form = formOf(target);
  if (form && !drafts.has(form)) drafts.set(form, seenIn(form).note);
});

addEventListener("focusout", ({ target }) => {
  const form = formOf(target);
  if (drafts.has(form)) queue(form, saveNote);
});

addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  if (!formOf(event.target) || !event.target.matches("textarea")) return;
  event.preventDefault();
  queue(event.target.form, saveNote);
});
