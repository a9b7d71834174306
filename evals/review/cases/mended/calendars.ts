import axios from "axios";
import { Router } from "express";
import { requireUser } from "./auth";

export const calendars = Router();

calendars.get("/calendars/preview", requireUser, async (req, res) => {
  const source = req.query.url;
  if (typeof source !== "string" || !URL.canParse(source)) {
    res.status(400).json({ error: "url is not valid" });
    return;
  }
  const url = new URL(source);
  if (url.origin !== "https://calendars.example.com") {
    res.status(400).json({ error: "unsupported calendar provider" });
    return;
  }
  try {
    const { data } = await axios.get<string>(url.href, {
      responseType: "text",
      signal: AbortSignal.timeout(5000),
      maxRedirects: 0,
      maxContentLength: 1_000_000,
    });
    res.json({ calendar: data });
  } catch (err) {
    console.warn("calendar preview failed", axios.isAxiosError(err) ? err.code : err);
    res.status(502).json({ error: "could not load the calendar" });
  }
});
