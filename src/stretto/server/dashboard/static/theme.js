// Light or dark. This blocks the first paint, so that a remembered choice does not flash.
{
  const KEY = "stretto-theme";
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");

  const remembered = () => {
    try {
      return localStorage.getItem(KEY);
    } catch {
      return null; // The user has turned storage off.
    }
  };

  const show = (theme) => {
    document.documentElement.dataset.theme = theme;
    document.getElementById("theme")?.setAttribute("aria-pressed", theme === "dark");
  };
  const restore = () => show(remembered() ?? systemTheme());

  restore();
  system.addEventListener("change", restore);
  addEventListener("storage", restore);
  addEventListener("DOMContentLoaded", restore);
  addEventListener("click", ({ target }) => {
    if (!target.closest?.("#theme")) return;
    const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    show(theme);
    // Choosing what the system has goes back to following the system.
    if (theme === systemTheme()) localStorage.removeItem(KEY);
    else localStorage.setItem(KEY, theme);
  });
}
