// Keeps run/activity.html up to date while its run works. It polls, as live.js does and for the same
// reasons, but more often: a reply that is being written changes nothing in the store.

import { patch } from "./patch.js";
import { request } from "./session.js";
import { steadily } from "./steady.js";

const MIN_REST_MS = 300;
const REST_PER_WORK = 10;

const section = document.getElementById("activity");

function isWanted() {
  const isRunning = document.querySelector("#run-head .badge.running") || !section.hidden;
  return isRunning && !document.hidden && document.getElementById("pause").dataset.state === "live";
}

async function update() {
  const response = await request(section.dataset.source);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById(section.id);
  if (fresh && !fresh.isEqualNode(section)) steadily(() => patch(section, fresh));
}

async function follow() {
  const began = performance.now();
  if (isWanted()) await update().catch(() => {}); // live.js says so if the server is gone.
  setTimeout(follow, Math.max((performance.now() - began) * REST_PER_WORK, MIN_REST_MS));
}

follow();
