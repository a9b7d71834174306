// Makes an element like its fresh copy while touching as little as possible, so that what the
// reader has done to it (focus, selection, scrolling, typing) survives.

// A control is never turned into one that acts on something else.
const KEYS = ["id", "data-post", "data-finding"];
const keyOf = (node) => KEYS.map((name) => node.getAttribute?.(name)).join(" ");
const kindOf = (node) => `${node.nodeName} ${keyOf(node)}`;
const isLocal = (node) => node.hasAttribute?.("data-local");

// These attributes record what the reader or a script did, which the server cannot know.
const OURS = new Set(["open", "style", "aria-busy", "data-copied"]);

export function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
  } else {
    patchAttributes(old, fresh);
    patchChildren(old, fresh);
  }
}

function patchAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!OURS.has(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (!OURS.has(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

function patchChildren(old, fresh) {
  const spare = Map.groupBy([...old.childNodes].filter((node) => !isLocal(node)), kindOf);
  const taken = new Set([...old.children].filter((node) => node.id && isLocal(node)).map(kindOf));
  const wanted = [...fresh.childNodes].filter((node) => !taken.has(kindOf(node)));
  const pairs = wanted.map((node) => [spare.get(kindOf(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();

  // Moving an element drops its focus and scrolling, so the white space moves around it instead.
  // What is new goes after what a script has kept.
  let place = old.firstChild;
  for (const [kept, node] of pairs) {
    if (node.nodeType === Node.ELEMENT_NODE) {
      while (place && place !== kept && (place.nodeType !== Node.ELEMENT_NODE || isLocal(place))) {
        place = place.nextSibling;
      }
    }
    if (kept === place) place = place.nextSibling;
    else insert(old, kept ?? node, place);
    if (kept) patch(kept, node);
  }
}

function insert(parent, node, place) {
  const focused = node.contains(document.activeElement) ? document.activeElement : null;
  parent.insertBefore(node, place);
  focused?.focus({ preventScroll: true });
}
