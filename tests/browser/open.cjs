// @ts-check
const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

/**
 * Runs `steps` on a page in headless Chromium, which must raise no error, dialog or request.
 * @param {string} executablePath
 * @param {string} file
 * @param {(page: import("playwright-core").Page) => Promise<void>} steps
 */
module.exports = async (executablePath, file, steps) => {
  const browser = await chromium.launch({ executablePath });
  const page = await browser.newPage({ offline: true });
  /** @type {string[]} */
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => problems.push(dialog.message()));
  page.on("request", (request) => request.url().startsWith("file:") || problems.push(request.url()));
  await page.goto(`file://${file}`);
  await steps(page);
  assert.equal(await page.locator("img").count(), 0);
  assert.deepEqual(problems, []);
  await browser.close();
};
