// Chromium on a server that has the scene. tests/dayend/console/ starts both.

import assert from "node:assert/strict";
import axe from "axe-core";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

export const { CONSOLE_URL = "", CONSOLE_PROJECT = "" } = process.env;
export const PHONE = { viewport: { width: 390, height: 800 } };
export const DESKTOP = { viewport: { width: 1360, height: 860 } };
export const MARKUP_JOB = "<img src=x onerror=alert(1)>";

/** One of each kind of page, by name. */
export const PAGES = {
  today: "/",
  "today-empty": "/?date=2001-01-01",
  run: "/runs/2",
  "run-live": "/runs/4",
  log: "/runs/2/log",
  rejects: "/runs/2/rejects",
  "rejects-text": "/runs/3/rejects",
  attempts: "/runs/2/attempts",
  report: "/runs/2/report",
  rerun: "/runs/2/do/rerun?step=sort_invoices",
  jobs: "/jobs",
  job: "/jobs/night",
  definition: "/jobs/night/definition",
  start: "/jobs/reserves/start",
  backfill: "/jobs/payroll/backfill?from=2026-10-01&to=2026-12-31",
  calendar: "/jobs/payroll/calendar",
  designer: "/jobs/night/design?step=load_claims",
  "new-job": "/new-job",
  deadlines: "/deadlines",
  routes: "/messages",
  suspended: "/messages/list?state=suspended",
  message: "/messages/2",
  inbox: "/tasks",
  task: "/tasks/1",
  search: "/search?q=Q-1042",
  workers: "/workers",
  alerts: "/alerts",
  audit: "/audit",
  access: "/access",
  "not-found": "/runs/999",
  "sign-in": "/sign-in",
};

export const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });

/**
 * Gives `use` a page, and fails if a script breaks, the content security policy refuses anything, an alert opens,
 * or anything is fetched from beyond this machine.
 * @param {string | null} user Who signs in first.
 * @param {(page: Page) => Promise<void>} use
 * @param {import("playwright-core").BrowserContextOptions} options
 */
export async function visit(user, use, options = DESKTOP) {
  const context = await browser.newContext({ baseURL: CONSOLE_URL, ...options });
  const page = await context.newPage();
  page.setDefaultTimeout(20000);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => new URL(request.url()).hostname === "127.0.0.1" || faults.push(request.url()));
  page.on("dialog", (dialog) => {
    if (dialog.type() === "alert") faults.push(`alert(${dialog.message()})`);
    return dialog.accept();
  });
  try {
    if (user) {
      await page.goto("/sign-in");
      await signIn(page, user);
    }
    await use(page);
  } finally {
    await context.close();
  }
  assert.deepEqual(faults, []);
}

/**
 * @param {Page} page
 * @param {string} user
 */
export async function signIn(page, user) {
  await page.getByLabel("Name").fill(user);
  await page.getByLabel("Password").fill("correct horse battery");
  await press(page, "Sign in");
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}

/**
 * @param {Page} page
 * @param {string} name
 */
export function press(page, name) {
  return page.getByRole("button", { name, exact: true }).click();
}

/**
 * @param {Page} page
 * @param {string | RegExp} name
 */
export function follow(page, name) {
  return page.getByRole("link", { name, exact: true }).first().click();
}

/**
 * Waits until the page shows the text, by itself if it is a live one.
 * @param {Page} page
 * @param {string} selector
 * @param {string | RegExp} text
 */
export function sees(page, selector, text) {
  return page.locator(selector, { hasText: text }).first().waitFor();
}

/**
 * Gives axe-core's serious and critical findings.
 * @param {Page} page
 * @param {string[]} [rules] The default is all.
 * @returns {Promise<string[]>}
 */
export async function barriers(page, rules) {
  await page.evaluate(axe.source);
  /** @type {import("axe-core").AxeResults} */
  const { violations } = await page.evaluate(
    `axe.run(${JSON.stringify({ runOnly: rules, resultTypes: ["violations"], preload: false })})`,
  );
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  return serious.map(({ id, nodes }) => `${id}: ${nodes[0]?.html} ${nodes[0]?.failureSummary}`);
}
