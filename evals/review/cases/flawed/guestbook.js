function renderEntry(entry) {
  const item = document.createElement("li");
  const author = document.createElement("strong");
  author.textContent = entry.visitorName;
  const message = document.createElement("p");
  message.innerHTML = entry.message;
  item.append(author, message);
  return item;
}

export async function showGuestbook(list, status) {
  status.textContent = "Loading...";
  try {
    const response = await fetch("/api/guestbook?limit=30");
    if (!response.ok) throw new Error(`request failed with ${response.status}`);
    const entries = await response.json();
    list.replaceChildren(...entries.map(renderEntry));
    status.textContent = entries.length ? "" : "Be the first to leave a message.";
  } catch (err) {
    console.error("could not load the guestbook", err);
    status.textContent = "The guestbook is unavailable right now.";
  }
}
