// Keeps the page in step with the store, at a cost that the server does not feel.
//
// A tab asks for the store's pulse, which is two indexed reads, and fetches its page only if that
// has changed. It then rests for many times as long as that took. Tabs take turns, so all
// of them together cost what one does. No connection is held open: a browser has only six.

import { patch } from "./patch.js";
import { request } from "./session.js";
import { caughtUp, release, steadily } from "./steady.js";
import { showTimes } from "./times.js";

const MIN_REST_MS = 1000;
const MAX_REST_MS = 60_000;
const REST_PER_WORK = 30;
const PATIENCE_MS = 30_000;
// Some changes write nothing: a process dies, or a running step gets older.
const MAX_AGE_MS = 5000;

const TROUBLE = {
  gone: "The server is not answering, so this page may be out of date. Is stretto serve running?",
  401: "The server has restarted. Open the link that stretto serve printed to go on.",
  404: "What this page shows is no longer in the store.",
};

const pause = document.getElementById("pause");
let paused = false;
let trouble = "";
let shown = { stamp: document.body.dataset.stamp, at: performance.now() };
let latest;
/** Whether the reader has asked for the reload under way, or for one that it has overtaken. */
let mayMove = false;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const whenHidden = (signal) =>
  new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { signal }));
const isLive = () => document.querySelector("[data-live]") !== null;

class Trouble extends Error {}

async function get(url) {
  let response;
  try {
    response = await request(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (response.ok) return await response.text();
  } catch {
    throw new Trouble(TROUBLE.gone);
  }
  const other = `This page cannot be refreshed: the server answered ${response.status}.`;
  throw new Trouble(TROUBLE[response.status] ?? other);
}

function showState() {
  const state = paused ? "Paused" : trouble ? "Offline" : "Live";
  pause.dataset.state = state.toLowerCase();
  pause.title = paused ? "Resume live updates" : "Pause live updates";
  document.getElementById("pause-label").textContent = state;
  const notice = document.getElementById("connection");
  if (notice.textContent !== trouble) notice.textContent = trouble;
}

async function reporting(work) {
  try {
    await work();
    trouble = "";
  } catch (error) {
    if (!(error instanceof Trouble)) throw error;
    trouble = error.message;
  }
  showState();
}

/** One that is overtaken, perhaps by another search, leaves its work to the later one. */
function reload() {
  const mine = get(location.href)
    .then((text) => (mine === latest ? show(text) : latest))
    .finally(() => (mayMove &&= mine !== latest));
  return (latest = mine);
}

function show(text) {
  const apply = mayMove ? (change) => change() : steadily;
  const fresh = new DOMParser().parseFromString(text, "text/html");
  const hadFocus = document.activeElement;
  showTimes(fresh);
  const regions = [...document.querySelectorAll("[data-live], #inbox-count")];
  const applied = regions.map((region) => {
    const copy = fresh.getElementById(region.id);
    return !copy || region.isEqualNode(copy) || apply(() => patch(region, copy));
  });
  if (!applied.includes(false)) caughtUp();
  if (!hadFocus.isConnected) document.getElementById("main").focus({ preventScroll: true });
  document.title = fresh.title;
  shown = { stamp: fresh.body.dataset.stamp, at: performance.now() };
  document.dispatchEvent(new CustomEvent("stretto:refreshed", { detail: fresh }));
}

/** Brings the live regions up to date at once, paused or not. */
export const refresh = () => reporting(reload);

/** The same, but it may move things, so it is only for when the reader asks. */
export function catchUp() {
  release();
  document.dispatchEvent(new Event("stretto:catching-up"));
  mayMove = true;
  return refresh();
}

async function takeTurn() {
  if (document.hidden || paused) return;
  const began = performance.now();
  await reporting(async () => {
    const { stamp, inbox } = JSON.parse(await get("/pulse"));
    Object.assign(document.getElementById("inbox-count"), { textContent: inbox, hidden: !inbox });
    const stale = trouble || stamp !== shown.stamp || began - shown.at > MAX_AGE_MS;
    if (stale && isLive()) await reload();
    else steadily(() => showTimes(document));
  });
  // The browser's own work counts too, as it shares the machine with the runs.
  const work = performance.now() - began;
  await rest(Math.min(Math.max(work * REST_PER_WORK, MIN_REST_MS), MAX_REST_MS));
}

/** A costly page that has gone out of sight must not keep the others waiting. */
async function rest(ms) {
  if (document.hidden) return;
  const over = new AbortController();
  await Promise.race([sleep(ms), whenHidden(over.signal)]);
  over.abort();
}

export async function follow() {
  if (shown.stamp === undefined) return;
  pause.hidden = false;
  document.getElementById("catch-up").addEventListener("click", () => {
    document.getElementById("main").focus({ preventScroll: true });
    catchUp();
  });
  pause.addEventListener("click", () => {
    paused = !paused;
    showState();
    if (!paused) refresh();
  });
  // The turn may be a while in coming, and whoever returns to a tab wants it up to date.
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden && !paused && isLive()) refresh();
  });
  showState();

  await sleep(MIN_REST_MS);
  for (;;) {
    if (document.hidden || paused) await sleep(MIN_REST_MS);
    else await (navigator.locks?.request("stretto-refresh", takeTurn) ?? takeTurn()).catch(recover);
  }
}

function recover(error) {
  reportError(error);
  return sleep(MAX_AGE_MS);
}
