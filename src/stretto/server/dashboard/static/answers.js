// The controls of fields.html, on any page: adds and removes items, and reads a value. That is built
// as JSON text, because a round trip through JavaScript's numbers would change a large integer.

/** Something typed that cannot be sent. */
export class Fault extends Error {
  constructor(control, path, reason) {
    super([path.join(" › "), reason].filter(Boolean).join(": "));
    this.control = control;
  }
}

const NUMBERS = ["integer", "number", "decimal"];
const FORMS = {
  integer: "a whole number",
  date: "a whole date",
  time: "a whole time",
  "date-time": "both a date and a time",
};
/** For each limit, whether a value or a size keeps to it, and what to say if not. */
const RULES = {
  minimum: [(n, limit) => n >= limit, "Give # or more."],
  maximum: [(n, limit) => n <= limit, "Give # or less."],
  exclusiveMinimum: [(n, limit) => n > limit, "Give more than #."],
  exclusiveMaximum: [(n, limit) => n < limit, "Give less than #."],
  minLength: [(n, limit) => n >= limit, "Write at least # characters."],
  maxLength: [(n, limit) => n <= limit, "Write at most # characters."],
  minItems: [(n, limit) => n >= limit, "Add at least #."],
  maxItems: [(n, limit) => n <= limit, "Give at most #."],
};

const partsOf = (field) => [
  ...field.querySelectorAll(":scope > .parts > [data-kind], :scope > .parts > li > [data-kind]"),
];

function brokenRule(field, size) {
  for (const [name, limit] of Object.entries(JSON.parse(field.dataset.rules ?? "{}"))) {
    if (RULES[name] && !RULES[name][0](size, limit)) return RULES[name][1].replace("#", limit);
  }
}

/** The JSON of `field`, or "" to leave it out. A draft takes what is not yet valid as blank. */
export function read(field, { draft = false, path = [] } = {}) {
  const { kind, blank } = field.dataset;
  try {
    return field.matches(":has(> .parts)") ? readParts(field, draft, path) : readControl(field, path);
  } catch (error) {
    if (draft && error instanceof Fault) return blank ?? (kind === "text" ? '""' : "null");
    throw error;
  }
}

function readParts(field, draft, path) {
  const { kind, blank, rules } = field.dataset;
  const parts = partsOf(field);
  const within = (part, ...names) => read(part, { draft, path: [...path, ...names] });

  if (field.querySelector(":scope > legend [data-given]")?.checked === false) return blank;
  if (kind === "object") {
    const pairs = parts.map((part) => [part.dataset.key, within(part, part.dataset.title)]);
    return enclosed("{", pairs.filter(([, json]) => json).map((pair) => pair.join(": ")), "}");
  }
  if (kind === "tuple") return enclosed("[", parts.map((part) => within(part, part.dataset.title)), "]");
  if (kind === "union") {
    const option = field.querySelector("[data-option]");
    if (option.value) return within(parts[option.value]);
    if (blank === undefined) throw new Fault(option, path, "Choose an answer.");
    return blank;
  }

  if (!parts.length && ["", "null"].includes(blank)) return blank;
  const items = parts.map((item, index) => {
    const name = `item ${index + 1}`;
    return kind === "map" ? partsOf(item).map((part) => within(part, name, part.dataset.title)) : [within(item, name)];
  });
  const isSet = kind === "map" || JSON.parse(rules).uniqueItems;
  const repeats = isSet && new Set(items.map(([first]) => first)).size < items.length;
  const fault = repeats ? "Two of these are the same." : brokenRule(field, items.length);
  if (fault && !draft) throw new Fault(field.querySelector(":scope > [data-add]"), path, fault);
  const [open, close] = kind === "map" ? "{}" : "[]";
  return enclosed(open, items.map((item) => item.join(": ")), close);
}

function enclosed(open, lines, close) {
  const inner = lines.join(",\n").replaceAll("\n", "\n  ");
  return lines.length ? `${open}\n  ${inner}\n${close}` : open + close;
}

function readControl(field, path) {
  const { kind, blank } = field.dataset;
  const control = field.querySelector("input:checked") ?? field.querySelector("input, select, textarea");
  const fault = (reason) => new Fault(control, path, reason);
  const text = control.type === "radio" && !control.checked ? "" : control.value;

  if (control.validity.badInput || (kind === "integer" && !Number.isInteger(Number(text)))) {
    throw fault(`Give ${FORMS[kind] ?? "a number"}.`);
  }
  if (!text.trim()) {
    if (blank !== undefined) return blank;
    throw fault(kind === "choice" || kind === "boolean" ? "Choose an answer." : "Fill this in.");
  }
  const broken = brokenRule(field, NUMBERS.includes(kind) ? Number(text) : [...text].length);
  if (broken) throw fault(broken);
  switch (kind) {
    case "text":
    case "date":
    case "decimal": // As text, so that 19.90 stays just that.
      return JSON.stringify(text);
    case "time":
      return JSON.stringify(text.length > 5 ? text : `${text}:00`);
    case "date-time":
      return JSON.stringify(withOffset(new Date(text)));
    case "duration":
      if (text < 0) throw fault("Give 0 or more.");
      return `"PT${Number((text * field.querySelector("select").value).toFixed(3))}S"`;
    case "integer":
    case "number":
      return String(/^-?\d+$/.test(text) ? BigInt(text) : Number(text));
    case "json":
      try {
        JSON.parse(text);
      } catch (error) {
        throw fault(`That is not JSON. ${error.message}. Text goes between double quotes.`);
      }
  }
  return text.trim();
}

const local = (when) => new Date(when - when.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);

function withOffset(when) {
  const minutes = -when.getTimezoneOffset();
  const offset = new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
  return `${local(when)}${minutes < 0 ? "-" : "+"}${offset}`;
}

/** Only the browser knows the zone in which to show a default date and time. */
function showDefaults() {
  for (const input of document.querySelectorAll("input[data-initial]")) {
    if (shown.has(input) || !input.dataset.initial) continue;
    shown.add(input);
    input.value = local(new Date(input.dataset.initial));
  }
}

const shown = new WeakSet();
showDefaults();
document.addEventListener("stretto:refreshed", showDefaults);

addEventListener("click", ({ target }) => {
  const button = target.closest?.("[data-add], [data-remove]");
  if (!button) return;
  const list = button.closest('[data-kind="list"], [data-kind="map"]');
  const [items, template, add] = list.querySelectorAll(":scope > :is(ol, template, button)");
  if (button === add) {
    items.append(template.content.cloneNode(true));
    showDefaults();
    items.lastElementChild.querySelector("input, select, textarea, button").focus();
  } else {
    button.closest("li").remove();
    add.focus();
  }
  list.dispatchEvent(new Event("input", { bubbles: true }));
});

addEventListener("change", ({ target }) => {
  if (!target.matches("[data-option]")) return;
  for (const [index, option] of [...target.nextElementSibling.children].entries()) {
    option.hidden = String(index) !== target.value;
  }
});
