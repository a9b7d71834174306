// Reads an answer from the controls of fields.html. It is built as JSON text, because a round trip
// through JavaScript's numbers would change a large integer.

/** Something typed that cannot be sent. */
export class Fault extends Error {
  constructor(control, path, reason) {
    super([path.join(" › "), reason].filter(Boolean).join(": "));
    this.control = control;
  }
}

const partsOf = (field) =>
  field.querySelectorAll(":scope > .parts > [data-kind], :scope > .parts > li > [data-kind]");

/** The JSON of `field`, or "" to leave it out. A draft takes what is not yet valid as blank. */
export function read(field, { draft = false, path = [] } = {}) {
  const { kind, blank } = field.dataset;
  const within = (part, name) => read(part, { draft, path: [...path, name] });

  if (kind === "object") {
    if (field.querySelector(":scope > legend [data-given]")?.checked === false) return blank;
    const pairs = [...partsOf(field)].map((part) => [part.dataset.key, within(part, part.dataset.title)]);
    const given = pairs.filter(([, json]) => json).map(([key, json]) => `${key}: ${json}`);
    return enclosed("{", given, "}");
  }
  if (kind === "list") {
    const items = [...partsOf(field)].map((item, index) => within(item, `item ${index + 1}`));
    return items.length ? enclosed("[", items, "]") : blank;
  }
  try {
    return readControl(field, path);
  } catch (error) {
    if (draft && error instanceof Fault) return blank ?? (kind === "text" ? '""' : "null");
    throw error;
  }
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

  if (!control.validity.valid && (text || control.validity.badInput)) throw fault(control.validationMessage);
  if (!text.trim()) {
    if (blank !== undefined) return blank;
    throw fault(kind === "choice" || kind === "boolean" ? "Choose an answer." : "Fill this in.");
  }
  switch (kind) {
    case "text":
    case "date":
      return JSON.stringify(text);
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
