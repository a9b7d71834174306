// The form of new.html. It is sent without leaving the page, so a refusal loses nothing.

import { accepted, refusal } from "./app.js";
import { Fault, read } from "./answers.js";

const form = document.getElementById("new");
const limits = JSON.parse(form?.dataset.limits ?? "{}");
const uploads = [...document.querySelectorAll("[data-upload]")];
const settings = [...document.querySelectorAll(".setting")];
/** For each upload, its files. They are copies, so a later save in Word cannot break the request. */
const chosen = new Map(uploads.map((upload) => [upload, []]));
/** For each upload, the one reading whose result is still wanted. */
const reading = new Map();
let copying = Promise.resolve();

const inputOf = (upload) => upload.querySelector("input");
const megabytes = (bytes) => `${bytes / 1e6} MB`;
const size = (bytes) => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);
const element = (name, properties) => Object.assign(document.createElement(name), properties);
const line = (textContent, className) => element("p", { textContent, className });

async function post(path, body) {
  return (await accepted(form.dataset.team + path, { method: "POST", body })).json();
}

function bodyOf(some) {
  const body = new FormData();
  for (const upload of some) for (const file of chosen.get(upload)) body.append(upload.dataset.upload, file);
  return body;
}

async function copyOf(file, others) {
  const total = others.reduce((sum, other) => sum + other.size, file.size);
  if (file.size > limits.file) throw new Error(`${file.name} is over the limit of ${megabytes(limits.file)}.`);
  if (total > limits.all * 0.95) throw new Error(`With ${file.name}, the files are over the limit of ${megabytes(limits.all)}.`);
  if (others.length >= limits.count) throw new Error(`A run takes at most ${limits.count} files.`);
  const data = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} is a folder, or cannot be read. Choose the files themselves.`);
  });
  return new File([data], file.name, { lastModified: file.lastModified });
}

async function add(upload, files) {
  const { multiple } = inputOf(upload);
  const isAgain = (old) => files.some((file) => file.name === old.name && file.lastModified === old.lastModified);
  const kept = multiple ? chosen.get(upload).filter((old) => !isAgain(old)) : [];
  const others = uploads.filter((other) => other !== upload).flatMap((other) => chosen.get(other));
  try {
    if (!multiple && files.length > 1) throw new Error("This takes one file.");
    for (const file of files) kept.push(await copyOf(file, [...others, ...kept]));
  } catch (error) {
    return upload.querySelector(".read").replaceChildren(refusal(error.message));
  }
  choose(upload, kept);
}

function choose(upload, files) {
  chosen.set(upload, files);
  const items = files.map((file) => {
    const item = document.getElementById("chosen-file").content.firstElementChild.cloneNode(true);
    const [name, hint, remove] = item.children;
    [name.textContent, hint.textContent, remove.ariaLabel] = [file.name, size(file.size), `Remove ${file.name}`];
    remove.addEventListener("click", () => {
      choose(upload, files.filter((other) => other !== file));
      inputOf(upload).focus();
    });
    return item;
  });
  upload.querySelector(".chosen").replaceChildren(...items);
  clearComplaint();
  preview(upload);
}

/** Has the team read the files, to say what it found, or why it cannot use them. */
async function preview(upload) {
  const status = upload.querySelector(".read");
  const request = chosen.get(upload).length ? post("/preview", bodyOf([upload])) : null;
  reading.set(upload, request);
  suggest(upload, {});
  inputOf(upload).removeAttribute("aria-invalid");
  status.replaceChildren(...(request ? [line("Reading…", "muted")] : []));
  const reply = await request?.catch((error) => error);
  if (!request || reading.get(upload) !== request) return;
  if (reply instanceof Error) {
    inputOf(upload).ariaInvalid = "true";
    return status.replaceChildren(refusal(reply.message));
  }
  const { summary, cautions, choices } = reply.previews[upload.dataset.upload];
  status.replaceChildren(line(summary, "good toned"), ...cautions.map((text) => line(text, "warn toned")));
  suggest(upload, choices);
}

/** Offers what was read as choices that fill a text field in. Anything else can still be typed. */
function suggest(upload, choices) {
  for (const old of form.querySelectorAll(".suggested")) {
    if (old.dataset.from !== upload.dataset.upload) continue;
    // What was picked from another file is not the person's own typing.
    if (old.querySelector(":checked")) old.parentElement.querySelector("textarea").value = "";
    old.remove();
  }
  for (const setting of settings) {
    const [values, box] = [choices[setting.dataset.name], setting.querySelector("textarea")];
    if (!values?.length || !box) continue;
    const { title } = setting.firstElementChild.dataset;
    const group = element("div", { className: "choices suggested", role: "radiogroup", ariaLabel: `Choices: ${title}` });
    group.dataset.from = upload.dataset.upload;
    for (const value of values) {
      const radio = element("input", { type: "radio", name: `suggested-${setting.dataset.name}`, value });
      radio.addEventListener("change", () => (box.value = value));
      group.appendChild(element("label")).append(radio, element("span", { textContent: value }));
    }
    setting.append(group);
  }
}

/** The JSON of all but the files, or "" if there is none. */
function typed() {
  const fields = settings.map((setting) => setting.firstElementChild);
  if (settings[0]?.dataset.name === "") return read(fields[0]);
  const pairs = fields.map((field) => [field.dataset.key, read(field, { path: [field.dataset.title] })]);
  return pairs.length ? `{${pairs.filter(([, json]) => json).map(([key, json]) => `${key}: ${json}`)}}` : "";
}

function filled() {
  const empty = uploads.find((upload) => inputOf(upload).required && !chosen.get(upload).length);
  if (empty) throw new Fault(inputOf(empty), [empty.dataset.title], "Choose a file.");
  const [body, json] = [bodyOf(uploads), typed()];
  if (new Blob([json]).size > limits.text * 0.95) {
    throw new Error(`What is typed is over the limit of ${megabytes(limits.text)}.${uploads.length ? " Give it as a file." : ""}`);
  }
  if (json) body.append("input", json);
  const deps = document.getElementById("deps")?.firstElementChild;
  if (deps) body.append("deps", read(deps) || "null");
  return body;
}

function clearComplaint() {
  for (const control of form.querySelectorAll(":is(.setting, #deps) [aria-invalid]")) control.removeAttribute("aria-invalid");
  form.querySelector("[data-complaint]")?.remove();
}

/** Under the field at fault, or else under the button. */
function complain({ message, control }) {
  const note = refusal(message);
  note.dataset.complaint = "";
  (control?.closest(".setting, .upload, #deps") ?? form.querySelector(".start")).append(note);
  control?.closest("details")?.setAttribute("open", "");
  control?.setAttribute("aria-invalid", "true");
  control?.focus();
  note.scrollIntoView({ block: "nearest" });
}

async function start() {
  const button = form.querySelector(".start button");
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  clearComplaint();
  try {
    await copying;
    const { run } = await post("/runs", filled());
    location.assign(`/runs/${encodeURIComponent(run)}${form.dataset.then}`);
  } catch (error) {
    complain(error);
    button.ariaBusy = null;
  }
}

/** A file inside a list or an object travels in the JSON. Its picker fills the hidden fields in. */
function addPickers(root) {
  for (const template of root.querySelectorAll("template")) addPickers(template.content);
  for (const parts of root.querySelectorAll('[data-kind="object"] > .parts')) {
    const fields = [...parts.children];
    if (fields.map((field) => field.dataset.key).join() !== '"data","media_type","name"') continue;
    for (const field of fields) field.hidden = true;
    parts.append(element("input", { type: "file", ariaLabel: parts.parentElement.dataset.title }));
  }
}

async function encode(picker) {
  const [[file], reader] = [picker.files, new FileReader()];
  const [data, , name] = picker.parentElement.querySelectorAll("textarea");
  [data.value, name.value] = ["", JSON.stringify(file?.name ?? null)];
  if (!file) return;
  reader.readAsDataURL(file.slice(0, limits.text)); // What is cut is over the limit anyway.
  await new Promise((resolve) => reader.addEventListener("loadend", resolve));
  data.value = reader.result?.split(",").at(-1) ?? "";
}

function take(upload, given) {
  const files = [...given];
  if (files.length) copying = copying.then(() => add(upload, files));
}

form?.addEventListener("submit", (event) => {
  event.preventDefault();
  start();
});

form?.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing) start();
  // On a radio button or a tick box, Enter is more often meant to choose than to start spending.
  else if (event.key === "Enter" && event.target.matches(":is([type=radio], [type=checkbox])")) {
    event.preventDefault();
    event.target.click();
  }
});

form?.addEventListener("input", ({ target }) => {
  const radios = target.matches("textarea") && target.closest(".setting")?.querySelectorAll(".suggested input");
  for (const radio of radios || []) radio.checked = radio.value === target.value;
});

form?.addEventListener("change", ({ target }) => {
  if (target.type !== "file") return;
  const upload = target.closest("[data-upload]");
  if (!upload) return (copying = copying.then(() => encode(target)));
  take(upload, target.files);
  target.value = "";
});

if (form) addPickers(form);

// A file that misses its box goes to the first, since the browser would leave the page to open it.
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    const target = event.target.closest?.("[data-upload]") ?? uploads[0];
    for (const upload of uploads) upload.toggleAttribute("data-over", type === "dragover" && upload === target);
    if (type === "drop" && target) take(target, event.dataTransfer.files);
  });
}

// Back can restore the page as it was left, in the middle of starting.
addEventListener("pageshow", () => form?.querySelector(".start button").removeAttribute("aria-busy"));
