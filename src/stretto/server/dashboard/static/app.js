// What every page can do, asked for in its markup.
//
// <button data-post=URL>   Posts to the API, then refreshes. A refusal is shown beside the button.
//   data-confirm=TEXT        Asks first.
//   data-then=/runs/{run}    Goes there instead of refreshing. {name} is a field of the reply.
// <button data-opens=ID>   Opens that dialog.
// <button data-copy=TEXT>  Copies the text.
// <a href=URL download>    Saves the reply as a file. A plain link could not send the session key.
// <form data-filter>       A GET form that applies as it changes, and keeps the address in step.
// <input data-search>      Takes the focus on "/".
// <div id=… data-live>     Follows the store. It is patched in place, so focus, scrolling, typed
//                          text and open <details> stay. Give an id to whatever can come and go.
//                          An update that would move a control is held back: see steady.js.
//   data-local               An element that a script added. It is not removed.
// <time datetime=…>        Reads "5 min ago", with the local time as its title.
//
// After each refresh, `document` gets the event "stretto:refreshed".
// A page's own module can import `call`, `refresh`, `refusal` and `refuse` from here.

import { catchUp, follow, refresh } from "./live.js";
import { request } from "./session.js";
import { showTimes } from "./times.js";

export { catchUp, refresh };

export const CONFLICT = 409;
const TYPING_PAUSE_MS = 250;
const COPIED_MS = 1500;
const SAVING_MS = 60_000;

/** Gives the API's reply, or throws an Error that is fit to show, with its `status`. `body` is JSON. */
export async function call(method, url, body = "{}", options = {}) {
  const headers = { "Content-Type": "application/json" };
  const response = await accepted(url, { method, headers, body, ...options });
  return response.json().catch(() => ({}));
}

/** Like `fetch`, but a refusal throws an Error that is fit to show. */
export async function accepted(url, options) {
  const response = await request(url, options).catch(() => {
    throw new Error("The server did not answer. Check that stretto serve is running.");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const { status } = response;
  throw Object.assign(new Error(detail ?? `The server answered ${status}.`), { status });
}

export function refusal(message) {
  const note = Object.assign(document.createElement("p"), { className: "refusal", role: "alert" });
  note.dataset.local = "";
  note.textContent = message;
  return note;
}

/** Shows `message` beside `control`, in place of the last one. With no message, only clears. */
export function refuse(control, message) {
  // A refresh may have taken the control away while its request was under way.
  const place = control.isConnected ? control.parentElement : document.getElementById("main");
  place.querySelector(":scope > .refusal")?.remove();
  if (message) place.append(refusal(message));
}

/** Posts on behalf of `button`, once at a time. */
async function act(button) {
  // Not `disabled`, which would drop the keyboard's focus.
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  refuse(button);
  try {
    const reply = await call("POST", button.dataset.post);
    const field = (_, name) => encodeURIComponent(reply[name]);
    const next = button.dataset.then?.replace(/{(\w+)}/g, field);
    if (next) location.assign(next);
    else await refresh();
  } catch (error) {
    refuse(button, error.message);
  } finally {
    button.ariaBusy = null;
  }
}

function confirmed(button) {
  const dialog = document.getElementById("confirm");
  document.getElementById("confirm-text").textContent = button.dataset.confirm;
  document.getElementById("confirm-yes").textContent = button.textContent;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

async function press(button) {
  if (button.dataset.confirm && !(await confirmed(button))) return;
  // If it has gone meanwhile, so has the state that the person agreed to act on.
  if (button.isConnected && !button.disabled) await act(button);
}

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
  } catch {
    return refuse(button, "The browser would not copy it. Select the text instead.");
  }
  button.dataset.copied = "";
  setTimeout(() => delete button.dataset.copied, COPIED_MS);
}

let saving = Promise.resolve();

/** Saves one after another, and before any download that is asked for later. `save` never throws. */
export function inTurn(save) {
  saving = saving.then(save).then(refresh).catch(reportError);
}

async function download(link) {
  refuse(link);
  await saving;
  try {
    const response = await accepted(link.href);
    const [, plain, full] = response.headers.get("Content-Disposition").match(/filename="(.*)"(?:.*''(.*))?/);
    const name = full ? decodeURIComponent(full) : plain;
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(URL.revokeObjectURL, SAVING_MS, href);
  } catch (error) {
    if (error.status === CONFLICT) await catchUp();
    refuse(link, error.message);
  }
}

function filter(form) {
  const given = [...new FormData(form)].filter(([, value]) => value !== "");
  const address = new URL(form.action);
  address.search = new URLSearchParams(given);
  history.replaceState(null, "", address);
  catchUp();
}

addEventListener("click", ({ target }) => {
  const button = target.closest?.("button");
  if (button?.dataset.post) press(button);
  else if (button?.dataset.opens) document.getElementById(button.dataset.opens).showModal();
  else if (button?.dataset.copy) copy(button);
});

addEventListener("click", (event) => {
  const link = event.target.closest?.("a[download]");
  if (!link) return;
  event.preventDefault();
  download(link);
});

// A menu closes on Escape, and on a click elsewhere.
for (const type of ["click", "keydown"]) {
  addEventListener(type, ({ key, target, isTrusted }) => {
    const menu = document.querySelector(".menu[open]");
    if (!menu || !isTrusted || (key ? key !== "Escape" : menu.contains(target))) return;
    if (key) menu.querySelector("summary").focus();
    menu.open = false;
  });
}

let typing;
for (const form of document.querySelectorAll("form[data-filter]")) {
  const apply = (event) => {
    clearTimeout(typing);
    if (event.type === "submit") event.preventDefault();
    // Half-composed Chinese is still Latin letters, which nobody means to search for.
    if (event.isComposing) return;
    const pause = event.target.matches("input") ? TYPING_PAUSE_MS : 0;
    typing = setTimeout(filter, pause, form);
  };
  for (const type of ["input", "compositionend", "submit"]) form.addEventListener(type, apply);
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey) return;
  if (event.target.closest?.("input, textarea, select, dialog")) return;
  event.preventDefault();
  const search = document.querySelector("[data-search]");
  if (search) {
    search.focus();
    search.select();
  } else {
    location.assign("/#search");
  }
});

showTimes(document);
follow();
