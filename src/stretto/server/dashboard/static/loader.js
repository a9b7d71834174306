// Asks for this address again with the session key, and writes the reply as the page.
//
// It blocks the parser on purpose. The page then arrives within the browser's own navigation, which
// keeps the last page up meanwhile, follows a #fragment, and restores scrolling on Back and Reload.
{
  const KEY = "stretto-session";

  const session = () => {
    const granted = document.currentScript.dataset.session;
    try {
      if (granted) localStorage.setItem(KEY, granted);
      return localStorage.getItem(KEY);
    } catch {
      return null; // The user has turned storage off.
    }
  };

  const showText = (text) => {
    document.write("<body><pre></pre>");
    document.querySelector("pre").textContent = text;
  };

  const address = new URL(location);
  if (address.searchParams.has("token")) {
    address.searchParams.delete("token");
    history.replaceState(null, "", address);
  }

  const request = new XMLHttpRequest();
  request.open("GET", address, false);
  request.setRequestHeader("Accept", "text/html");
  request.setRequestHeader("Authorization", `Bearer ${session() ?? "none"}`);
  try {
    request.send();
    // Anything but a page, such as a step's value, holds text that was never escaped.
    if (request.getResponseHeader("Content-Type")?.startsWith("text/html")) document.write(request.responseText);
    else showText(request.responseText);
  } catch {
    showText("The server did not answer. Check that stretto serve is running.");
  }
}
