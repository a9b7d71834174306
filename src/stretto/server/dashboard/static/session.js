// Requests to the server, with the session key that loader.js has stored.

/** Like `fetch`. The key is read each time, so signing in again in one tab serves them all. */
export function request(url, { headers, ...options } = {}) {
  const Authorization = `Bearer ${localStorage.getItem("stretto-session")}`;
  return fetch(url, { ...options, headers: { ...headers, Authorization } });
}
