// No update that the reader did not ask for may move a control that has an effect, since it could
// land under the pointer just as they press. Every such update goes through `steadily`.

const CONTROLS = "main :is([data-post], [data-opens], form:not([data-filter]) :is(button, input, select, textarea))";
// These can be held to their height, and scroll inside.
const BOXES = "main :is([data-question], textarea)";
const EVERYTHING = { subtree: true, childList: true, attributeOldValue: true, characterDataOldValue: true };

const offer = document.getElementById("catch-up");
const pinned = new Set();

function controlsInView() {
  const usable = [...document.querySelectorAll(CONTROLS)].filter(
    (control) => !control.disabled && control.checkVisibility({ visibilityProperty: true }),
  );
  const placed = usable.map((control) => [control, control.getBoundingClientRect()]);
  return new Map(placed.filter(([, { top, bottom }]) => bottom > 0 && top < innerHeight));
}

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const cardOf = (control) => control.closest("[data-question]") ?? control;

/** Whether each is where it was, and nothing that acts on something else has taken the place of one. */
function isSteady(before) {
  const now = controlsInView();
  return [...before].every(([control, was]) => {
    if (!control.checkVisibility({ visibilityProperty: true }) || control.disabled) {
      return [...now].every(([other, is]) => cardOf(other) === cardOf(control) || !overlap(is, was));
    }
    const is = control.getBoundingClientRect();
    return Math.abs(is.left - was.left) < 1 && Math.abs(is.top - was.top) < 1;
  });
}

function pin(heights) {
  const changed = [...heights].filter(([box, was]) => box.offsetHeight && box.getBoundingClientRect().height !== was);
  for (const [box, height] of changed) {
    Object.assign(box.style, { height: `${height}px`, overflowY: "auto" });
    pinned.add(box);
  }
  return changed.map(([box]) => box);
}

function unpin(box) {
  Object.assign(box.style, { height: "", overflowY: "" });
  pinned.delete(box);
}

/** Makes up for a change above the window, or for a page that has become too short for its scrolling. */
function scrollBack(before, height) {
  const [control, was] = [...before].find(([control]) => control.checkVisibility()) ?? [];
  document.body.style.minHeight = `${height}px`;
  if (control) scrollBy({ top: control.getBoundingClientRect().top - was.top, behavior: "instant" });
}

function undo(records) {
  for (const { type, target, attributeName, oldValue, addedNodes, removedNodes, nextSibling } of records.reverse()) {
    if (type === "characterData") target.nodeValue = oldValue;
    else if (type === "attributes" && oldValue === null) target.removeAttribute(attributeName);
    else if (type === "attributes") target.setAttribute(attributeName, oldValue);
    for (const node of [...addedNodes]) node.remove();
    for (const node of [...removedNodes]) target.insertBefore(node, nextSibling);
  }
}

/** Makes `change` to the page unless that moves a control in view, and says whether it did. */
export function steadily(change) {
  const before = controlsInView();
  if (!before.size) {
    change();
    return true;
  }
  const [focused, top, height] = [document.activeElement, scrollY, document.body.offsetHeight];
  const boxes = [...document.querySelectorAll(BOXES)];
  const heights = new Map(boxes.map((box) => [box, box.getBoundingClientRect().height]));
  const observer = new MutationObserver(() => {});
  observer.observe(document.body, EVERYTHING);
  change();
  const records = observer.takeRecords();
  observer.disconnect();
  if (!records.length || isSteady(before)) return true;

  const held = pin(heights);
  if (top && !isSteady(before)) scrollBack(before, height);
  const hasWorked = isSteady(before);
  if (!hasWorked) {
    held.forEach(unpin);
    undo(records);
    scrollTo({ top, behavior: "instant" });
    focused.focus({ preventScroll: true });
  }
  if (!hasWorked || held.some((box) => box.scrollHeight > box.clientHeight + 1)) offer.hidden = false;
  return hasWorked;
}

/** Takes back the offer to catch up, unless something is still cut off. */
export function caughtUp() {
  offer.hidden = ![...pinned].some((box) => box.isConnected && box.scrollHeight > box.clientHeight + 1);
}

/** Lets everything take its natural place, because the reader has asked for that. */
export function release() {
  pinned.forEach(unpin);
  document.body.style.minHeight = "";
  offer.hidden = true;
}

// What the reader does to a box may change its height.
for (const type of ["input", "toggle"]) {
  addEventListener(type, ({ target }) => [...pinned].filter((box) => box.contains(target)).forEach(unpin), true);
}

// Not for a new height, which a phone reports as its address bar slides away.
let width = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== width) pinned.forEach(unpin);
  width = innerWidth;
});
