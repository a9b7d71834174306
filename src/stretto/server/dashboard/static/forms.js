// The questions of question.html: sends an answer, and says what became of it.
//
// A card that has been in view is taken out of the live refresh, so that it keeps its place, and all
// that was typed, when its question closes. It then follows its own page.

import { call, refresh, refusal } from "./app.js";
import { Fault, read } from "./answers.js";
import { patch } from "./patch.js";
import { request } from "./session.js";
import { steadily } from "./steady.js";
import { showTimes } from "./times.js";

const MAX_FOLLOWED = 3;
// How long an answer of one press waits to be undone. A run acts on it at once, and for good.
const UNDO_MS = 4000;
const SAID = {
  you: "Your answer is recorded.",
  other: "Someone else answered first.",
};

/** The cards that have been in view, the latest answered last. */
const held = new Set();
/** For each card, the one request whose reply is still wanted. */
const awaited = new WeakMap();
/** For each card whose answer can still be undone, what ends the wait, given whether to send it. */
const undoable = new Map();

const cardOf = (target) => target.closest?.("[data-question]");
const isOpen = (card) => card.dataset.state === "open";

function hold(card) {
  if (!card) return;
  card.dataset.local = "";
  held.add(card);
}

const inView = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) hold(target);
});

function watchCards() {
  inView.disconnect();
  for (const card of document.querySelectorAll("[data-question]:not([data-local])")) inView.observe(card);
}

function update(card, fresh) {
  const focused = card.contains(document.activeElement) && document.activeElement;
  steadily(() => {
    for (const part of card.querySelectorAll("[data-part]")) {
      patch(part, fresh.querySelector(`[data-part="${part.dataset.part}"]`));
    }
    if (isOpen(fresh)) delete card.dataset.by;
    else if (isOpen(card) && fresh.dataset.state === "answered") card.dataset.by = "other";
    card.dataset.state = fresh.dataset.state;
    card.toggleAttribute("data-moving", fresh.hasAttribute("data-moving"));
    announce(card);
  });
  // The keyboard stays in this card, and on nothing that has an effect.
  if (focused && !focused.checkVisibility()) card.querySelector(".said").focus({ preventScroll: true });
}

function announce(card) {
  const said = card.querySelector(".said");
  const text = SAID[card.dataset.by] ?? "";
  if (said.textContent !== text) said.textContent = text;
  if (card.dataset.by === "you" && card.querySelector("form").contains(document.activeElement)) {
    said.focus({ preventScroll: true });
  }
}

/** Brings a card up to date from its own page. If that fails, the next refresh tries again. */
async function settle(card) {
  const pending = request(card.dataset.question).catch(() => null);
  awaited.set(card, pending);
  const response = await pending;
  const text = await response?.text().catch(() => "");
  if (awaited.get(card) !== pending) return;
  const page = new DOMParser().parseFromString(text ?? "", "text/html");
  const fresh = page.getElementById(card.id);
  showTimes(page);
  if (fresh) update(card, fresh);
  else if (response?.status === 404) forget(card);
}

function forget(card) {
  steadily(() => {
    card.dataset.state = "withdrawn";
    card.querySelector(".said").textContent = "Its run is no longer in the store.";
    card.removeAttribute("data-moving");
  });
}

document.addEventListener("stretto:refreshed", ({ detail: fresh }) => {
  const followed = [...held].filter((card) => card.hasAttribute("data-moving")).slice(-MAX_FOLLOWED);
  for (const card of held) {
    const twin = fresh.getElementById(card.id);
    if (card.ariaBusy) continue;
    // The list may have been read just before an answer, so a change is checked.
    if (twin?.dataset.state === card.dataset.state) update(card, twin);
    else if (twin || isOpen(card) || followed.includes(card)) settle(card);
  }
  watchCards();
});

document.addEventListener("stretto:catching-up", () => {
  for (const card of held) {
    if (isOpen(card) || card.matches("[data-by=you], [data-typed]")) continue;
    held.delete(card);
    card.remove();
  }
});

function clearComplaint(form) {
  form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
  form.querySelector(".refusal")?.remove();
}

/** Under the field at fault, or else under the buttons. */
function complain(form, { message, control }) {
  const note = refusal(message);
  (control?.closest("[data-kind]") ?? form.lastElementChild).after(note);
  control?.setAttribute("aria-invalid", "true");
  control?.focus();
  note.scrollIntoView({ block: "nearest" });
}

const shownField = (form) => form.querySelector(":scope > [data-kind]:not([hidden])");

/** Whether to send the answer that `button` gave. */
async function isKept(card, button) {
  if (card.dataset.deadline * 1000 - Date.now() < 2 * UNDO_MS) return true;
  const undo = button.parentElement.querySelector("[data-undo]");
  button.ariaPressed = "true";
  card.dataset.undoable = "";
  undo.focus();
  const { promise, resolve } = Promise.withResolvers();
  undoable.set(card, resolve);
  setTimeout(resolve, UNDO_MS, true);
  const kept = await promise;
  undoable.delete(card);
  if (document.activeElement === undo) button.focus({ preventScroll: true });
  delete card.dataset.undoable;
  button.ariaPressed = null;
  return kept;
}

/** The arguments as edited. One that was left alone is sent as it came, whatever its control shows. */
function editedArguments(editor) {
  const whole = editor.querySelector("[data-kind]");
  if (whole.dataset.kind !== "object") return read(whole);
  const values = new Map(Object.entries(JSON.parse(editor.dataset.editor)));
  for (const part of whole.querySelectorAll(":scope > .parts > [data-edited]")) {
    values.set(JSON.parse(part.dataset.key), read(part, { path: [part.dataset.title] }));
  }
  const given = [...values].filter(([, json]) => json);
  return `{${given.map(([name, json]) => `${JSON.stringify(name)}: ${json}`).join(", ")}}`;
}

function answerOf(form, button) {
  const editor = form.querySelector("[data-editor][open]");
  const reason = form.querySelector("[data-reason][open] textarea")?.value.trim();
  if (button?.value === "true" && editor) return `{"approved": true, "arguments": ${editedArguments(editor)}}`;
  if (button?.value === "false" && reason) return JSON.stringify({ approved: false, reason });
  return button?.value || read(shownField(form));
}

async function send(card, form, button) {
  if (card.ariaBusy || !isOpen(card)) return;
  hold(card);
  card.ariaBusy = "true";
  awaited.delete(card);
  clearComplaint(form);
  try {
    const value = answerOf(form, button);
    if (button?.value && !(await isKept(card, button))) return;
    const body = `{"value": ${value}}`;
    await call("POST", form.dataset.answer, body, { keepalive: document.hidden });
    steadily(() => {
      Object.assign(card.dataset, { by: "you", state: "answered", moving: "" });
      announce(card);
    });
    held.delete(card); // To make it the latest.
    held.add(card);
    await settle(card);
  } catch (error) {
    if (!(error instanceof Fault)) await settle(card);
    if (isOpen(card)) complain(form, error);
  } finally {
    card.ariaBusy = null;
  }
  if (!isOpen(card)) await refresh();
}

function switchEditor(form, toJson) {
  const [fields, box] = form.querySelectorAll(":scope > [data-kind]");
  const text = box.querySelector("textarea");
  // As the default value, which does not show once something has been typed there.
  if (toJson) text.defaultValue = read(fields, { draft: true });
  clearComplaint(form);
  fields.hidden = toJson;
  box.hidden = !toJson;
}

watchCards();

addEventListener("click", ({ target }) => {
  if (target.closest?.("[data-undo]")) undoable.get(cardOf(target))?.(false);
});

// Whoever leaves the page has not undone anything.
document.addEventListener("visibilitychange", () => {
  if (document.hidden) for (const end of undoable.values()) end(true);
});

addEventListener("input", ({ target }) => {
  const card = cardOf(target);
  if (!card) return;
  hold(card);
  card.dataset.typed = "";
  target.closest("[data-editor] > * > .parts > *")?.setAttribute("data-edited", "");
  if (target.matches("[data-as-json]")) switchEditor(target.form, target.checked);
});

addEventListener("keydown", (event) => {
  const isSend = event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing;
  if (!isSend || !event.target.matches("textarea") || !cardOf(event.target)) return;
  const { form } = event.target;
  form.requestSubmit(form.querySelector(`button[value="${!event.target.closest("[data-reason]")}"]`));
});

addEventListener("submit", (event) => {
  const card = cardOf(event.target);
  if (!card) return;
  event.preventDefault();
  send(card, event.target, event.submitter);
});
