// Writes each <time> in the reader's own zone.

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const short = new Intl.DateTimeFormat("en", {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});
const distant = new Intl.DateTimeFormat("en", { dateStyle: "medium" });

function inWords(when, now) {
  const gap = Math.abs(now - when);
  if (gap >= DAY) return (when.getFullYear() === now.getFullYear() ? short : distant).format(when);
  if (gap < MINUTE) return when > now ? "in under a minute" : "just now";
  const amount = gap < HOUR ? `${Math.floor(gap / MINUTE)} min` : `${Math.floor(gap / HOUR)} h`;
  return when > now ? `in ${amount}` : `${amount} ago`;
}

export function showTimes(root) {
  const now = new Date();
  for (const time of root.querySelectorAll("time[datetime]")) {
    const when = new Date(time.dateTime);
    const words = inWords(when, now);
    if (time.textContent !== words) time.textContent = words;
    time.title = exact.format(when);
  }
}
