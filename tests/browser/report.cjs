// Drives a report's page in headless Chromium: node report.cjs BROWSER PAGE
// @ts-check
const assert = require("node:assert/strict");
const open = require("./open.cjs");

const [executablePath, file] = process.argv.slice(2);

open(executablePath, file, async (page) => {
  assert.match(await page.innerText("h1"), /FAIL.*more instructions/s);

  const names = () => page.locator(".sortable tbody td:first-child").allInnerTexts();
  await page.locator(".sortable th button").nth(1).press("Enter");
  const descending = await names();
  await page.keyboard.press("Enter");
  assert.deepEqual(await names(), descending.toReversed());

  const frame = page.locator(".frames button:visible", { hasText: /^fold$/ });
  const width = async () => (await frame.boundingBox()).width;
  const before = await width();
  assert.match(await page.innerText("main"), /inferred from call edges/);
  await page.locator(".frames button:visible", { hasText: /^main$/ }).focus();
  for (const key of ["ArrowDown", "ArrowRight", "Enter"]) await page.keyboard.press(key);
  assert.ok((await width()) > 2 * before);
  await page.keyboard.press("Escape");
  assert.ok(Math.abs((await width()) - before) < 1);
  await page.getByRole("searchbox").fill("FOLD");
  assert.match(await page.innerText(".flame output"), /^(2[5-9]|3\d)\.\d% matches/);

  const frames = () => page.locator(".frames button:visible").allInnerTexts();
  assert.equal((await frames())[0], "main");
  await page.getByLabel("Unfold the runtime's frames").press("Space");
  assert.ok((await frames()).indexOf("main") > 0);

  await page.getByText("Bottom-up tree").press("Enter");
  assert.ok(await page.locator(".tree").nth(1).getByText("scramble").first().isVisible());
  assert.match(await page.innerText(".blamed"), /150000/);
  assert.ok((await page.locator(".chart circle").count()) >= 8);

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
});
