// Keys for going through a report: j and k for the next and the last finding, d for its download.

function step(forwards) {
  const findings = [...document.querySelectorAll("article.finding")];
  const here = document.activeElement.closest("article.finding");
  const top = (finding) => (finding.closest("details.lesser") ?? finding).getBoundingClientRect().top;
  const next = here
    ? findings[findings.indexOf(here) + (forwards ? 1 : -1)]
    : forwards
      ? findings.find((finding) => top(finding) >= 0)
      : findings.findLast((finding) => top(finding) < 0);
  if (!next) return;
  for (let fold = next.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  next.scrollIntoView();
  next.querySelector("form button")?.focus();
}

const KEYS = {
  j: () => step(true),
  k: () => step(false),
  d: () => (document.querySelector("#deliverables a") ?? document.querySelector("#downloads summary"))?.focus(),
};

addEventListener("keydown", (event) => {
  if (!Object.hasOwn(KEYS, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!event.target.closest?.("input, textarea, select, dialog")) KEYS[event.key]();
});

// An answer changes what the file would hold, so why there was none no longer stands.
addEventListener("submit", () => document.querySelector("#deliverables .refusal")?.remove());
