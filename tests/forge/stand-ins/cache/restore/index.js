const fs = require("fs");
const { INPUT_PATH, STAND_IN_ARTIFACTS, STAND_IN_CACHED, GITHUB_OUTPUT } = process.env;
const prefixes = (process.env["INPUT_RESTORE-KEYS"] ?? "").split("\n").filter(Boolean);

if (prefixes.length === 0 && !STAND_IN_CACHED) {
  console.log("no binary is cached");
} else if (prefixes.length === 0) {
  fs.mkdirSync(require("path").dirname(INPUT_PATH), { recursive: true });
  fs.rmSync(INPUT_PATH, { force: true });
  fs.symlinkSync(STAND_IN_CACHED, INPUT_PATH);
  fs.appendFileSync(GITHUB_OUTPUT, "cache-hit=true\n");
} else {
  const saved = `${STAND_IN_ARTIFACTS}-caches`;
  const keys = fs.existsSync(saved) ? fs.readdirSync(saved) : [];
  const key = prefixes.map((prefix) => keys.find((each) => each.startsWith(prefix))).find(Boolean);
  fs.rmSync(INPUT_PATH, { force: true, recursive: true });
  if (key) fs.cpSync(`${saved}/${key}`, INPUT_PATH, { recursive: true });
  console.log(`restored ${key ?? "nothing"}`);
}
