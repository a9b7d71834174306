// A reporter for `node --test`. Node's own do not say which file a passing test is in.
export default async function* (events) {
  for await (const { type, data } of events) {
    if (!["test:start", "test:pass", "test:fail", "test:stderr"].includes(type)) continue;
    const error = data.details?.error;
    const cause = error?.cause ?? error;
    yield JSON.stringify({
      type,
      file: data.file,
      name: data.name,
      nesting: data.nesting,
      text: String(data.message ?? cause?.stack ?? cause ?? ""),
      isSkipped: Boolean(data.skip || data.todo),
      isSuite: data.details?.type === "suite",
      failureType: error?.failureType,
    }) + "\n";
  }
}
