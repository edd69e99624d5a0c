// Drives the history's page in headless Chromium: node history.cjs BROWSER PAGE STEP LAST_BUT_ONE
// @ts-check
const assert = require("node:assert/strict");
const open = require("./open.cjs");

const [executablePath, file, step, lastButOne] = process.argv.slice(2);
const home = "https://example.invalid/owner/app/commit/";

open(executablePath, file, async (page) => {
  const counts = page.locator("#b0 > details").first();
  assert.equal(await counts.locator("svg a").last().getAttribute("href"), home + step);
  assert.match(await counts.locator("tbody tr").last().innerText(), /parser::scan \+1\.00M.*\+2\.50%/s);
  assert.equal(await counts.locator(".break").textContent(), "compiler GCC 12 → GCC 13");

  await counts.locator("svg").focus();
  await page.keyboard.press("ArrowLeft");
  assert.match(await counts.locator("output").innerText(), /^31,200,000 at .*<img src=x.* 118$/);
  assert.equal(await counts.locator("output a").getAttribute("href"), home + lastButOne);
  await counts.locator("svg").hover({ position: { x: 100, y: 50 } });
  assert.match(await counts.locator("output").innerText(), /^40,000,000 at /);
});
